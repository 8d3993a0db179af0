"""A package at run time, and the ways to call it."""
