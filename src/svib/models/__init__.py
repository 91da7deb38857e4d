"""Backbones, the bank of heads, and the two together as a classifier."""
