"""Test the gate's promise: on fresh data, accuracy is within the budget in 9 runs of 10.

Each seed gives Burnish another part of the samples that a classifier was not trained on, with
their labels and without, and scores its package on the labels of the rest. Drops are in points,
and the speed-up is from Burnish's own race.
"""

import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import burnish
from benchmarks.harness.cache import cached, stamp
from benchmarks.harness.isolation import StepFailed, isolated
from benchmarks.harness.jobs import describe_winner, search_settings, winner_of
from benchmarks.harness.machine import burnish_key
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.models.exports import GRAPH, SAMPLES, write_graph, write_samples
from benchmarks.rivals.runners import open_onnxruntime

# The functions of models/families.py, and how many samples Burnish is given.
MODELS = {"dense": 1000, "cnn": 1000, "text": 800, "rare": 1000}
PROMISED_SHARE = 0.9
ANSWERS = "answers.npy"

Outcome = dict[str, Any]


def prepare(family: str, shared: Path, folder: Path) -> None:
    import torch

    from benchmarks.models import families

    torch.manual_seed(0)
    torch.set_num_threads(1)
    source = getattr(families, family)(shared)
    write_graph(source, "logits", folder / GRAPH)
    run = open_onnxruntime(folder / GRAPH, shapes={}, threads=1)
    answers = [
        run({name: array[rows] for name, array in source.inputs.items()}).argmax(1)
        for rows in np.array_split(np.arange(len(source.labels)), 100)
    ]
    np.save(folder / ANSWERS, np.concatenate(answers))
    write_samples(source, folder)


def try_once(folder: Path, count: int, labelled: bool, settings: dict[str, Any]) -> Outcome:
    inputs = dict(np.load(folder / SAMPLES))
    labels = inputs.pop("labels")
    order = np.random.default_rng(settings["seed"]).permutation(len(labels))
    given, fresh = np.split(order, [count])
    samples = {name: array[given] for name, array in inputs.items()}
    package = burnish.optimize(
        folder / GRAPH, samples, labels[given] if labelled else None, metric="top1", **settings
    )
    # One sample a call, which is what the package was optimized for.
    calls = ({name: array[[row]] for name, array in inputs.items()} for row in fresh)
    ours = np.array([package.run(call)["logits"].argmax() for call in calls])
    accuracy = float(np.mean(np.load(folder / ANSWERS)[fresh] == labels[fresh]))
    drop = accuracy - float(np.mean(ours == labels[fresh]))
    return {"report": package.report, "fresh": len(fresh), "accuracy": accuracy, "drop": drop}


def outcome_of(family: str, labelled: bool, options: Options) -> Outcome:
    folder = options.folder("promise", family)
    file = folder / f"{'labelled' if labelled else 'unlabelled'}_{options.seed}.json"
    settings = search_settings(options) | {"max_drop": options.max_drop}
    key = burnish_key(export=stamp(folder / GRAPH), **settings)
    run = partial(isolated, file.with_suffix(".log"), try_once, folder, MODELS[family])
    outcome = cached(file, key, options.reuse, partial(run, labelled, settings))
    say(f"  {file.stem}: {describe_winner(outcome['report'])} drops {outcome['drop']:.2%}")
    return outcome


def measure(family: str, options: Options) -> Iterator[Cells]:
    folder = options.folder("promise", family)
    if not (folder / SAMPLES).exists():
        isolated(folder / "prepare.log", prepare, family, options.shared, folder)
    runs, kept = [replace(options, seed=seed) for seed in range(options.seeds)], []
    for labelled in (True, False):
        with ThreadPoolExecutor(options.jobs) as pool:
            outcomes = list(pool.map(partial(outcome_of, family, labelled), runs))
        drops = [outcome["drop"] for outcome in outcomes]
        winners = [winner_of(outcome["report"]) for outcome in outcomes]
        # A search that ends very early has timed nothing.
        speedups = [winner["speedup"]["value"] for winner in winners if winner["speedup"]]
        kept.append(sum(drop <= outcomes[0]["report"]["gate"]["max_drop"] for drop in drops))
        yield {
            "Labels": "yes" if labelled else "no",
            "Accuracy, %": 100 * statistics.mean(outcome["accuracy"] for outcome in outcomes),
            "Fresh samples": outcomes[0]["fresh"],
            "Within the budget": f"{kept[-1]} of {len(runs)}",
            "Mean drop": 100 * statistics.mean(drops),
            "Worst drop": 100 * max(drops),
            "Lossy winners": sum(not winner["lossless"] for winner in winners),
            "Pruned": sum(winner["changes_structure"] for winner in winners),
            "Median speed-up": statistics.median(speedups) if speedups else None,
        }
    if min(kept) / len(runs) < PROMISED_SHARE:
        raise StepFailed(f"only {min(kept)} of {len(runs)} runs were within the budget")
