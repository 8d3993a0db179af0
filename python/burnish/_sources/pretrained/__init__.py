"""Models that timm, transformers or sentence-transformers saved, opened with that library."""
