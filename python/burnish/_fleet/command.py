"""`burnish optimize --ray`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from burnish import DataOptions
from burnish.ray import Job, optimize


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, "", [], {})}


def run(
    address: str,
    nodes: list[str],
    models: list[str],
    packages: list[Path],
    data: Path | None,
    keywords: Mapping[str, Any],
    quiet: bool,
) -> None:
    options = _given(keywords) | {"data_options": DataOptions(**_given(keywords["data_options"]))}
    jobs = [
        Job(model, data, output=package, nodes=nodes, **options)
        for model, package in zip(models, packages, strict=True)
    ]
    optimize(jobs, address=address, progress=not quiet)
