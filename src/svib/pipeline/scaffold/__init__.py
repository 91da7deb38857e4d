"""What `svib init` writes."""
