from burnish.navigator.experimental import jax

__all__ = ["jax"]
