"""The distance to the nearest mistake."""
