"""Puts results into words and sections, and renders those for the terminal, a notebook or a paper."""
