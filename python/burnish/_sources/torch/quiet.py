"""Tracers and loaders warn, log and print at length. The gate tells if their result is right."""

import contextlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator

_STDOUT_AND_STDERR = (1, 2)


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
    """The tracing exporter warns from C++, and prints the whole graph when it fails."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        stream.flush()
    kept = {descriptor: os.dup(descriptor) for descriptor in _STDOUT_AND_STDERR}
    sink = os.open(os.devnull, os.O_WRONLY)
    try:
        for descriptor in kept:
            os.dup2(sink, descriptor)
        yield
    finally:
        for descriptor, original in kept.items():
            os.dup2(original, descriptor)
            os.close(original)
        os.close(sink)
