"""The runtimes and tools that Burnish is measured against."""
