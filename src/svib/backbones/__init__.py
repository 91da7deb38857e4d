"""Frozen image and text encoders, and their fine-tuning."""
