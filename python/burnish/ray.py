"""Many models, or one model on each kind of node, over a Ray cluster."""

import sys
from collections.abc import Iterable

from burnish import Package
from burnish._base.imports import require
from burnish._errors import InputError
from burnish._fleet.job import Job, JobsFailed, check_jobs

__all__ = ["Job", "JobsFailed", "optimize"]

Job.__module__ = JobsFailed.__module__ = __name__


def optimize(
    jobs: Iterable[Job],
    *,
    address: str | None = None,
    retries: int = 3,
    patience: float = 120,
    progress: bool | None = None,
) -> list[Package]:
    """A package for each job, with a winner for each of its kinds of node.

    A job has its node to itself. If some fail, the others finish, and `JobsFailed` is raised.

    Args:
        jobs: The models, with their samples and options.
        address: Of a running cluster. By default the one that this process is connected to, or
            `RAY_ADDRESS`, or the one on this machine.
        retries: How often a job is tried again after its process or its node is lost.
        patience: The seconds to wait for a new node, once the last of a kind is lost.
        progress: Whether to print each event on stderr; by default only on a terminal.
    """
    listed = [jobs] if isinstance(jobs, Job) else list(jobs)
    check_jobs(listed)
    if retries < 0 or patience < 0:
        raise InputError(f"retries is {retries}, and patience {patience}.\nGive 0 or more.")
    require(["ray"], "a fleet", "ray")
    from burnish._fleet.cluster import connected
    from burnish._fleet.run import Run

    with connected(address):
        shown = sys.stderr.isatty() if progress is None else progress
        return Run(retries, patience, shown).finish(listed)
