"""A package as a model in Triton's repository."""

import sys
from collections.abc import Sequence
from pathlib import Path

import burnish
from burnish._errors import InputError
from burnish._samples.data import StrPath
from burnish.navigator._names import LIBRARIES
from burnish.navigator._package import Package
from burnish.navigator.configuration import RuntimeSearchStrategy


def _backend_of(runtime: str) -> str:
    """Only the engine borrows another runtime's library."""
    return runtime if LIBRARIES[runtime] == runtime else "engine"


def add_model_from_package(
    model_repository_path: StrPath,
    model_name: str,
    package: Package,
    model_version: int = 1,
    strategies: Sequence[RuntimeSearchStrategy] | RuntimeSearchStrategy | None = None,
    response_cache: bool = False,
    warmup: bool = False,
) -> Path:
    """Add a version of the model that the strategies choose, and return the model's folder."""
    if not isinstance(package, Package):
        raise InputError(
            f"the package is of type {type(package).__name__}.\n"
            "Give what an optimize call or nav.package.load returns, or use burnish.export."
        )
    choice = package.get_runner(strategies, include_source=False)._choice
    exported = burnish.export(
        choice.package,
        model_repository_path,
        to="triton",
        name=model_name,
        model_version=model_version,
        backend=_backend_of(choice.row["runtime"]) if strategies else None,
        warmup=warmup,
        response_cache=response_cache,
    )
    print(exported, file=sys.stderr)
    return Path(model_repository_path) / model_name
