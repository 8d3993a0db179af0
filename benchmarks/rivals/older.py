"""The libraries of older-requirements.txt."""

import os
import sys

from benchmarks.harness.options import REPOSITORY

_FOLDER = REPOSITORY / "build" / "older-rivals"


def prefer_older_libraries() -> None:
    """For a process that has imported none of them yet."""
    if not _FOLDER.is_dir():
        raise RuntimeError(f"{_FOLDER} does not exist; `make bench` installs it")
    os.environ["USE_TF"] = "0"
    sys.path.insert(0, str(_FOLDER))
