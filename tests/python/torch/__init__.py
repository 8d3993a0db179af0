"""PyTorch modules and pipelines."""
