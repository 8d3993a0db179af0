"""What a search promises."""
