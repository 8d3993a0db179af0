"""The functions of `burnish`."""
