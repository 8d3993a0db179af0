"""A module for each suite, and their table."""
