"""`burnish optimize --ray`."""

from pathlib import Path
from typing import Any

from burnish import DataOptions
from burnish.ray import Job, optimize


def run(
    address: str,
    nodes: list[str],
    models: list[str],
    packages: list[Path],
    data: Path | None,
    options: dict[str, Any],
    quiet: bool,
) -> None:
    reading = {name: options.pop(name) for name in vars(DataOptions())}
    options["data_options"] = DataOptions(**reading)
    jobs = [
        Job(model, data, output=package, nodes=nodes, **options)
        for model, package in zip(models, packages, strict=True)
    ]
    optimize(jobs, address=address, progress=not quiet)
