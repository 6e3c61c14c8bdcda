"""Figures and the HTML report. Reads results and calls no model."""
