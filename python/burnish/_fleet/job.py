"""A job for the fleet, and how jobs fail."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import burnish
from burnish import _core
from burnish._errors import Error, InputError, RuntimeFailure, first_line
from burnish._fleet.kinds import Labels, wanted_kinds
from burnish._samples.data import StrPath, is_path


class Job:
    """One model to optimize. Files that it names are sent to the nodes.

    Args:
        model: As for `burnish.optimize`. One in memory must be fit for pickling.
        data: Likewise.
        labels: Likewise.
        output: The folder that the package is saved in, each time a node finishes. A package of
            the same model there keeps its other machines.
        nodes: The kinds of node that each get a winner: a list of their labels, as dicts or as
            "KEY=VALUE,KEY=VALUE", or "each". By default any one node does the job.
        options: The keywords of `burnish.optimize`.
    """

    def __init__(
        self,
        model: object,
        data: Any = None,
        labels: Any = None,
        *,
        output: StrPath | None = None,
        nodes: str | Labels | Sequence[str | Labels] | None = None,
        **options: Any,
    ) -> None:
        known = inspect.signature(burnish.optimize).parameters.keys() - {"progress"}
        if unknown := options.keys() - known:
            raise InputError(
                f"a job has no option '{min(unknown)}'.\nGive the keywords of burnish.optimize."
            )
        if nodes and options.get("machine"):
            raise InputError("each kind of node names its own machine.\nLeave out the machine.")
        wanted_kinds(nodes)
        self.model, self.data, self.labels = model, data, labels
        self.output, self.nodes, self.options = output, nodes, options

    @property
    def name(self) -> str:
        return str(self.model) if is_path(self.model) else type(self.model).__name__

    def __repr__(self) -> str:
        return f"<burnish.ray.Job {self.name}>"


class JobsFailed(RuntimeFailure):
    """Some jobs failed on some nodes. All the other work was finished, and saved."""

    packages: list[burnish.Package | None]
    """For each job, with the winners that it has."""
    failures: list[tuple[Job, str, Error]]
    """The job, the name of the kind of node, and the error."""

    def __init__(
        self, packages: list[burnish.Package | None], failures: list[tuple[Job, str, Error]]
    ) -> None:
        causes = (
            f"{job.name}{f' on {kind}' if kind else ''}: {first_line(error)}"
            for job, kind, error in failures
        )
        kept = " What was finished is kept." if any(packages) else ""
        step = str(failures[0][2]).partition("\n")[2]
        super().__init__(f"{'; '.join(causes)}.\n{step}{kept}")
        self.packages, self.failures = packages, failures


def check_jobs(jobs: Sequence[Job]) -> None:
    outputs: set[Path] = set()
    for job in jobs:
        if not isinstance(job, Job):
            raise InputError(f"a job is of type {type(job).__name__}.\nGive a burnish.ray.Job.")
        if job.output is None:
            continue
        _core.check_package_target(job.output)
        if (output := Path(job.output).resolve()) in outputs:
            raise InputError(f"two jobs would be saved as {job.output}.\nGive each its own folder.")
        outputs.add(output)
