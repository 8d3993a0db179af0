"""The readers of samples."""
