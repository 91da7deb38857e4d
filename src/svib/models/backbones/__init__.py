"""Encoders of raw images, texts and features."""
