"""Derives scores, comparisons and notes from stored turns. These are numbers only, which display/ puts into words."""
