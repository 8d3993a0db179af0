"""Faults, limits, and the files that a run must leave alone."""
