"""JAX and Flax models, and StableHLO files. Nothing here imports torch."""

import os
import sys

# Left alone, JAX takes three quarters of a GPU's memory from the other candidates.
if "jax" not in sys.modules:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
