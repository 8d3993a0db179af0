"""Measurements of Burnish. `python -m benchmarks --help` lists the suites."""
