"""Devices, precision, and arithmetic whose bits do not depend on the batch."""
