"""Navigator's interface."""
