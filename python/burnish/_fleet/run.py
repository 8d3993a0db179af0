"""Jobs from their submission to their packages. Ray schedules, and a lost task is sent again."""

import dataclasses
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ray

import burnish
from burnish import _core
from burnish._errors import Error, InputError, RuntimeFailure, first_line, warn
from burnish._fleet import task
from burnish._fleet.cluster import Cluster, Placement
from burnish._fleet.job import Job, JobsFailed
from burnish._fleet.kinds import Kind, kinds_among, require_kind, wanted_kinds
from burnish._fleet.transfer import PackedFiles, pack, pack_package, pack_tokenizer
from burnish._samples.data import is_path

_POLL_SECONDS = 1
_LOST = (
    ray.exceptions.TaskUnschedulableError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.LocalRayletDiedError,
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.ObjectLostError,
)


@dataclass
class _Model:
    job: Job
    arguments: Any
    """A reference to the keywords of burnish.optimize."""
    results: list[_core.Package] = field(default_factory=list)
    package: burnish.Package | None = None


@dataclass(eq=False)
class _Task:
    model: _Model
    kind: Kind
    placement: Placement | None = None
    reference: Any = None
    moves: int = 0
    orphaned: float | None = None
    """Since when it has had no node."""

    def __str__(self) -> str:
        return f"{self.model.job.name} on {self.kind}"


class Run:
    def __init__(self, retries: int, patience: float, progress: bool) -> None:
        self._cluster = Cluster()
        self._retries = retries
        self._patience = patience
        self._progress = progress
        # A process for each job: frameworks do not give back their memory or their threads.
        # Given any retries, Ray repeats a task that ran out of memory without end.
        self._remote = ray.remote(max_calls=1, max_retries=0)(task.optimize)
        self._packed: dict[tuple[str, bool], PackedFiles] = {}
        self._pending: list[_Task] = []
        self._failures: list[tuple[Job, str, Error]] = []
        self._scratch = _core.ScratchFolder()
        self._received = 0

    def _say(self, line: str) -> None:
        if self._progress:
            print("".join(c if c.isprintable() else "?" for c in line), file=sys.stderr, flush=True)

    def _sent(self, value: Any, is_model: bool = False) -> Any:
        if isinstance(value, burnish.Package):
            return pack_package(value._core, ray.put)
        if not is_path(value) or (is_model and str(value).startswith("hf:")):
            return value
        if (key := (str(value), is_model)) not in self._packed:
            self._packed[key] = pack(value, ray.put, is_model)
        return self._packed[key]

    def _arguments(self, job: Job) -> Any:
        arguments = {"model": self._sent(job.model, True), "data": self._sent(job.data)}
        arguments |= {"labels": job.labels, **job.options}
        if options := arguments.get("data_options"):
            files = {"classes": self._sent(options.classes)}
            if is_path(options.tokenizer):
                files["tokenizer"] = pack_tokenizer(options.tokenizer, ray.put)
            arguments["data_options"] = dataclasses.replace(options, **files)
        try:
            return ray.put(arguments)
        except Exception as error:  # Pickling may raise anything.
            cause = first_line(error.__cause__ or error)
            raise InputError(
                f"the job for {job.name} cannot be sent to the cluster: {cause}.\n"
                "Give the model as a path, and the data as a path, arrays or a list."
            ) from error

    def _kinds(self, jobs: Sequence[Job]) -> list[list[Kind]]:
        wanted = [wanted_kinds(job.nodes) for job in jobs]
        named = [kind for kinds in wanted for kind in kinds or [Kind({}, "")]]
        nodes = self._cluster.nodes()
        for kind in named:
            require_kind(kind, nodes)
        self._cluster.require_answers(lambda node: any(kind.has(node) for kind in named))
        return [kinds or kinds_among(self._cluster.nodes()) for kinds in wanted]

    def _submit(self, own: _Task) -> None:
        own.placement = self._cluster.place(own.kind)
        if own.placement:
            remote = self._remote.options(**own.placement.options)
            cpus = own.placement.options["num_cpus"]
            own.reference = remote.remote(own.model.arguments, own.kind.name, cpus)
            own.orphaned = None

    def _fail(self, own: _Task, error: Error) -> None:
        self._pending.remove(own)
        self._failures.append((own.model.job, own.kind.name, error))
        self._say(f"Failed: {own}: {first_line(error)}.")

    def _keep(self, own: _Task, packed: PackedFiles) -> None:
        self._received += 1
        folder = packed.unpack(self._scratch.path / str(self._received), lambda chunk: chunk)
        model = own.model
        result = _core.load_quietly(folder)
        package = burnish.Package(_core.merge([result, *model.results], True))
        model.results.insert(0, result)
        model.package = package
        if model.job.output is not None:
            package.save(model.job.output)
        self._say(f"Done: {own}. {package.reports[0]['verdict']}")

    def _collect(self, own: _Task) -> None:
        try:
            outcome: task.Outcome = ray.get(own.reference)
            for message in outcome.warnings:
                warn(f"{own}: {message}")
            if isinstance(outcome.result, Error):
                raise outcome.result
            self._keep(own, outcome.result)
            self._pending.remove(own)
        except ray.exceptions.OutOfMemoryError:
            step = "Use a node with more memory, or a smaller batch."
            self._fail(own, RuntimeFailure(f"Ray ended it, as its node ran out of memory.\n{step}"))
        except _LOST:
            own.reference = own.placement = None
        except ray.exceptions.RayError as error:
            reason = first_line(getattr(error, "cause", error))
            self._fail(own, RuntimeFailure(f"{reason}.\nSee the logs of Ray on that node."))
        except Error as error:
            self._fail(own, error)

    def _rescue(self, own: _Task, alive: set[str]) -> None:
        """Ray would wait for ever once all the nodes that a task may use are gone."""
        if own.placement and own.placement.nodes & alive:
            return
        if own.reference is not None:
            ray.cancel(own.reference, force=True)
            own.reference = own.placement = None
        if own.orphaned is None:
            own.orphaned, own.moves = time.monotonic(), own.moves + 1
            self._say(f"Lost the process or the node of {own}.")
        if own.moves > self._retries:
            reason = f"its process or its node was lost {own.moves} times"
        else:
            try:
                self._cluster.inspect(lambda node: own.kind.labels.items() <= node.labels.items())
            except Error as error:
                self._fail(own, error)
                return
            self._submit(own)
            if own.orphaned is None or time.monotonic() - own.orphaned < self._patience:
                return
            reason = f"its node was lost, and no other of the kind joined in {self._patience:g} s"
        self._fail(own, RuntimeFailure(f"{reason}.\nStart such a node, and run this job again."))

    def _wait(self) -> None:
        while self._pending:
            running = {own.reference: own for own in self._pending if own.reference is not None}
            if not running:
                time.sleep(_POLL_SECONDS)
            for reference in ray.wait(list(running), timeout=_POLL_SECONDS)[0] if running else []:
                self._collect(running[reference])
                break
            else:
                alive = {node.id for node in self._cluster.nodes()}
                for own in list(self._pending):
                    self._rescue(own, alive)

    def finish(self, jobs: Sequence[Job]) -> list[burnish.Package]:
        kinds = self._kinds(jobs)
        models = [_Model(job, self._arguments(job)) for job in jobs]
        try:
            for model, own_kinds in zip(models, kinds, strict=True):
                for kind in own_kinds:
                    self._pending.append(own := _Task(model, kind))
                    self._submit(own)
                    self._say(f"Sent: {own}")
            self._wait()
        finally:
            for own in self._pending:
                if own.reference is not None:
                    ray.cancel(own.reference, force=True)
        packages = [model.package for model in models]
        if self._failures:
            raise JobsFailed(packages, self._failures)
        return [package for package in packages if package]
