"""Keras models and SavedModels. `make pytest-tensorflow` runs these in a process of their own."""
