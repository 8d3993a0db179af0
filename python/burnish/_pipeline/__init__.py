"""Optimizes the modules in a pipeline, and leaves the code between them as it is."""
