"""The promised interface and formats, and the rule for the source's layers."""
