"""Saved packages and their exports."""
