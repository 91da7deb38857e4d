"""The objectives, the bank of heads, the one loss and the training loop."""
