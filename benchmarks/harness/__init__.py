"""How every suite isolates, times, scores and reports."""
