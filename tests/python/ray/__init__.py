"""A real Ray cluster. `make pytest-ray` runs these in a namespace with only loopback."""
