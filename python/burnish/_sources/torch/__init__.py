"""PyTorch modules as sources. Importing anything here imports torch."""
