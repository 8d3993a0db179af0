"""Models of transformers that generate text."""
