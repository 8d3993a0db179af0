"""Burnish with other programs: Ray, Triton, a browser, pip and CUDA."""
