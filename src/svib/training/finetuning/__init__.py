"""Fine-tuning a backbone, with or without MIRO."""
