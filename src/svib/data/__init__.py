"""Data sources, splits, and their stored form."""
