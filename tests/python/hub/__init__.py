"""Models from the hub, and the folders that its libraries write."""
