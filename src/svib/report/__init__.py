"""Figures and summaries of the tables. Nothing here imports torch."""
