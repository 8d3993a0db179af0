"""Race the packages of searches with several time limits, and measure what each costs to load.

No search uses Burnish's cache, so none gains from an earlier one.
"""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import burnish
from benchmarks.harness.contest import Contest
from benchmarks.harness.isolation import StepFailed, isolated
from benchmarks.harness.jobs import Report, search_cells
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.harness.timing import Arrays, one_of_each_shape, warm_up
from benchmarks.harness.usage import status_bytes
from benchmarks.models.exports import exported
from benchmarks.models.pretrained import MODELS as MODELS
from benchmarks.rivals.runners import open_onnxruntime, open_package, shapes_of

BASELINE = "ONNX Runtime fp32"


def further_packages(model: str, options: Options) -> dict[str, Path]:
    packages = {}
    for given in options.also or []:
        name, _, path = given.partition("=")
        if not (name and path) or "/" in name or name in (*options.limits, *packages):
            raise StepFailed(f"--also is '{given}'.\nGive NAME=PATH, with a new, plain name.")
        if len(options.models) > 1 and "{model}" not in path:
            raise StepFailed(f"{path} is for one model.\nPut {{model}} in it, or give one model.")
        packages[name] = Path(path.replace("{model}", model))
        if not packages[name].is_dir():
            raise StepFailed(
                f"{packages[name]} is no folder.\nGive --also the folder of a package."
            )
    return packages


def load_and_serve(package: Path, feeds: list[Arrays]) -> tuple[Report, Cells]:
    before, start = status_bytes(os.getpid(), "VmRSS"), time.perf_counter()
    loaded = burnish.load(package)
    loaded.run(feeds[0])
    seconds = time.perf_counter() - start
    warm_up(loaded.run, feeds)
    added = status_bytes(os.getpid(), "VmHWM") - before
    return loaded.report, {"First answer, s": seconds, "Added memory, MB": added / 1e6}


def measure(name: str, options: Options) -> Iterator[Cells]:
    further = further_packages(name, options)
    export, folder = exported(name, options), options.folder(name, f"search_{options.seed}")
    packages = {limit: folder / f"{limit}.burnish" for limit in options.limits}
    reports = {}
    for limit, package in packages.items():
        time_limit = None if limit == "default" else limit
        job = export.optimize(package, options, time_limit=time_limit, cache_limit=0)
        reports[limit] = job.report
    longest = max(reports, key=lambda limit: reports[limit]["elapsed"])
    held_out = reports[longest]["samples"]["held_out"]
    samples = export.read(held_out)

    contest = Contest(folder, samples, options)
    source = partial(open_onnxruntime, export.graph, shapes_of(samples.feeds), options.threads)
    contest.enter(BASELINE, source, export.key(held_out, options.threads))
    for version, package in (packages | further).items():
        contest.enter(version, partial(open_package, package))
    contest.race()
    feeds = one_of_each_shape(samples.feeds)
    for version, package in (packages | further).items():
        share = {"Share of the longest search's speed": contest.lead(version, over=longest)}
        report, costs = isolated(folder / "load.log", load_and_serve, package, feeds)
        yield {"Version": version} | search_cells(report) | share | contest.cells(version) | costs
    yield contest.cells(BASELINE)
