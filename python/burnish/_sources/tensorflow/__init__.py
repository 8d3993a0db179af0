"""Keras models and SavedModels. Only the modules that say so import TensorFlow."""
