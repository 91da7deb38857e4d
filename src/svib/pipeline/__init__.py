"""The params as a whole, the stages, and how DVC and the executors run them."""
