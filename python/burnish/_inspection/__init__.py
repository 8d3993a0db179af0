"""Looks into a model's Python code for what an exported graph would lose."""
