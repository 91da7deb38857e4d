"""Training heads and fine-tuning backbones."""
