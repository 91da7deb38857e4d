"""Attacks on pixels in [0, 1]."""
