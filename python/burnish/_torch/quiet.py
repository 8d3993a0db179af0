"""Tracers and loaders warn, log and print at length. The gate tells if their result is right."""

import contextlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator

_STDOUT = 1


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(level)


@contextlib.contextmanager
def without_native_output() -> Iterator[None]:
    """When the tracing exporter fails, it prints the whole graph from C++."""
    if sys.__stdout__:
        sys.__stdout__.flush()
    kept = os.dup(_STDOUT)
    sink = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, _STDOUT)
        yield
    finally:
        os.dup2(kept, _STDOUT)
        os.close(kept)
        os.close(sink)
