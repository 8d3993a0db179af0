"""Samples and labels as callers hand them over, in any framework. Nothing here imports one."""
