"""Race the packages of a Flax ResNet-50 against those of the PyTorch one with the same weights."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import burnish
from benchmarks.harness.cache import cached
from benchmarks.harness.contest import Contest
from benchmarks.harness.isolation import isolated
from benchmarks.harness.jobs import Report, search_cells, search_settings
from benchmarks.harness.machine import burnish_key
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.timing import Runner
from benchmarks.models.exports import SAMPLES, Export, exported
from benchmarks.rivals.runners import STOCK_RUNTIMES

MODELS = ("resnet50",)
ORIGINS = ("PyTorch", "Flax")
LOSSLESS_SAMPLES, SCORED_SAMPLES = 16, 100
LEAVES = {
    "bias": ("params", "bias"),
    "running_mean": ("batch_stats", "mean"),
    "running_var": ("batch_stats", "var"),
}


def flax_variables(hub_name: str) -> Any:
    from flax.traverse_util import unflatten_dict
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    variables = {}
    for key, array in load_file(hf_hub_download(hub_name, "model.safetensors")).items():
        *parts, leaf = key.split(".")
        layers = ".".join(f"_{p}" if p.isdigit() else p for p in parts).replace("._", "_")
        if leaf == "weight" and array.ndim > 1:
            # PyTorch has the outputs and the inputs first, and Flax has them last.
            kind, leaf, array = "params", "kernel", np.moveaxis(array, (0, 1), (-1, -2))
        elif leaf == "weight":
            kind, leaf = "params", "scale"
        elif leaf in LEAVES:
            kind, leaf = LEAVES[leaf]
        else:
            continue
        variables[kind, *layers.split("."), leaf] = array
    return unflatten_dict(variables)


def channels_last(pixels: Any) -> Any:
    return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))


def optimize(origin: str, export: Export, target: Path, settings: dict[str, Any]) -> Report:
    count = None if settings["max_drop"] else LOSSLESS_SAMPLES
    with np.load(export.folder / SAMPLES) as file:
        model, pixels, labels = export.graph, file["x"][:count], file["labels"][:count]
    if origin == "Flax":
        from tests.support.flax_models import ResNet

        model, pixels = ResNet(), channels_last(pixels)
        settings = settings | {"params": flax_variables(export.model.hub_name)}
    # Without JAX's own runner, so that the winner is what a saved package holds.
    package = burnish.optimize(model, pixels, labels, runtimes=STOCK_RUNTIMES, **settings)
    package.save(target)
    return package.report


def open_for(origin: str, package: Path) -> Runner:
    """A feed has the same pixels in the layout of each origin."""
    loaded = burnish.load(package)
    (given,), (result,) = loaded.inputs, loaded.outputs
    return lambda feed: loaded.run({given.name: feed[origin]})[result.name]


def measure(name: str, options: Options) -> Iterator[Cells]:
    export, folder = exported(name, options), options.folder("flax", f"seed_{options.seed}")
    budgets, reports, openers = {"fp32": None, "int8": options.max_drop}, {}, {}
    for kind, origin in product(budgets, ORIGINS):
        say(f"  optimizing {origin} {kind}")
        package = folder / f"{origin}_{kind}.burnish"
        settings = search_settings(options) | {"max_drop": budgets[kind]}
        log, key = package.with_suffix(".log"), burnish_key(export=export.stamps(), **settings)
        job = partial(isolated, log, optimize, origin, export, package, settings)
        reports[origin, kind] = cached(package, key, options.reuse, job)
        openers[f"{origin} {kind}"] = partial(open_for, origin, package)

    held_out = reports["Flax", "int8"]["samples"]["held_out"]
    samples = export.read(random.Random(options.seed).sample(held_out, SCORED_SAMPLES))
    feeds = [{"PyTorch": feed["x"], "Flax": channels_last(feed["x"])} for feed in samples.feeds]
    contest = Contest(folder, replace(samples, feeds=feeds), options)
    for version, opener in openers.items():
        contest.enter(version, opener)
    contest.race()
    for (origin, kind), report in reports.items():
        ratio = {"Time over PyTorch's": contest.lead(f"PyTorch {kind}", over=f"{origin} {kind}")}
        yield contest.cells(f"{origin} {kind}") | ratio | search_cells(report)
