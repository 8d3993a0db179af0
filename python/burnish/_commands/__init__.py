"""The public functions, each over the command of its name in the core."""
