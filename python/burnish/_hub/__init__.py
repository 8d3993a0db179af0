"""Models of the Hugging Face hub, and folders that are laid out as its repositories are."""

import os

# The hub's client reads this when it is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Or transformers asks a service on the internet to convert a repository's .bin weights.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
