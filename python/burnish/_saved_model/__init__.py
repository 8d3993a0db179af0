"""TensorFlow's SavedModels. Modules that import TensorFlow run in a process of their own."""

from burnish._saved_model.show import describe

__all__ = ["describe"]
