"""What models are for: each task's samples, its preprocessing and its decoding."""
