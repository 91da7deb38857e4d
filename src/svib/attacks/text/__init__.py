"""Attacks on strings."""
