"""What everything else builds on: arrays, nested calls, and the protocols of the core."""
