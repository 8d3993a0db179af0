from burnish.navigator.triton import model_repository

__all__ = ["model_repository"]
