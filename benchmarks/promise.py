"""Test the gate's promise: on fresh data, accuracy is within the budget in 9 runs of 10.

Each seed gives Burnish another part of the samples that a classifier was not trained on, with
their labels and without, and scores its package on the labels of the rest. Finished runs are kept
in WORK/promise/runs.jsonl, and are not repeated.
"""

import os

# Set before any library loads, and inherited by every process started from here.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

import argparse
import json
import multiprocessing
import statistics
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from families import FAMILIES, BadInput
from machine import describe_machine
from places import add_shared, add_work
from table import grid, winner_of

PROMISED_SHARE = 0.9


@dataclass(frozen=True)
class Run:
    family: str
    labelled: bool
    seed: int


@dataclass(frozen=True)
class Outcome:
    run: Run
    winner: str
    lossless: bool
    changes_structure: bool
    speedup: float
    bound: float
    fresh_samples: int
    accuracy: float
    drop: float


def percentage(text: str) -> float:
    share = float(text.removesuffix("%")) / 100
    if not (text.endswith("%") and 0 < share < 1):
        raise ValueError(text)
    return share


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--seeds", type=int, default=20, help="how many splits (default: 20)")
    parser.add_argument("--max-drop", type=percentage, default="1%", help="default: %(default)s")
    parser.add_argument("--time-limit", type=float, default=45, help="seconds (default: 45)")
    parser.add_argument("--jobs", type=int, default=1, help="searches at once, a thread each")
    arguments = parser.parse_args()
    if min(arguments.seeds, arguments.jobs) < 1:
        parser.error("Give 1 or more for --seeds and --jobs.")
    return arguments


def prepare(family: str, shared: Path, work: Path) -> None:
    """Writes the model, and then the pool with the source's answers."""
    if (work / f"{family}.npz").exists():
        return
    import onnxruntime
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    (folder := work / family).mkdir(exist_ok=True)
    pool = FAMILIES[family].make(shared, folder / "model.onnx")
    source = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    answers = [
        source.run(None, {name: array[rows] for name, array in pool.inputs.items()})[0].argmax(1)
        for rows in np.array_split(np.arange(len(pool.labels)), 100)
    ]
    arrays = {**pool.inputs, "labels": pool.labels, "answers": np.concatenate(answers)}
    np.savez(work / f"{family}.npz", allow_pickle=False, **arrays)


def try_once(run: Run, work: Path, max_drop: float, time_limit: float) -> Outcome:
    import burnish

    warnings.simplefilter("ignore", burnish.BurnishWarning)
    inputs = dict(np.load(work / f"{run.family}.npz"))
    labels, answers = inputs.pop("labels"), inputs.pop("answers")
    order = np.random.default_rng(run.seed).permutation(len(labels))
    given, fresh = np.split(order, [FAMILIES[run.family].given])
    package = burnish.optimize(
        work / run.family / "model.onnx",
        {name: array[given] for name, array in inputs.items()},
        labels[given] if run.labelled else None,
        metric="top1",
        max_drop=max_drop,
        threads=1,
        seed=run.seed,
        time_limit=time_limit,
        progress=False,
    )
    # One sample a call, which is what the package was optimized for.
    calls = ({name: array[[row]] for name, array in inputs.items()} for row in fresh)
    ours = np.array([package.run(call)["logits"].argmax() for call in calls])
    accuracy = float(np.mean(answers[fresh] == labels[fresh]))
    winner = winner_of(package.report)
    return Outcome(
        run,
        winner=f"{winner['name']} on {winner['runtime']}",
        lossless=winner["lossless"],
        changes_structure=winner["changes_structure"],
        speedup=winner["speedup"]["value"],
        bound=winner["drop"]["high"] if winner["drop"] else 0,
        fresh_samples=len(fresh),
        accuracy=accuracy,
        drop=accuracy - float(np.mean(ours == labels[fresh])),
    )


def recall(log: Path) -> dict[Run, Outcome]:
    rows = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    outcomes = [Outcome(**row | {"run": Run(**row["run"])}) for row in rows]
    return {outcome.run: outcome for outcome in outcomes}


def cells(outcomes: list[Outcome], budget: float) -> dict[str, str]:
    first, drops = outcomes[0], [outcome.drop for outcome in outcomes]
    return {
        "Family": first.run.family,
        "Labels": "yes" if first.run.labelled else "no",
        "Accuracy": f"{statistics.mean(outcome.accuracy for outcome in outcomes):.0%}",
        "Fresh samples": f"{first.fresh_samples:,}",
        "Within the budget": f"{sum(drop <= budget for drop in drops)} of {len(drops)}",
        "Mean drop": f"{100 * statistics.mean(drops):.2f}",
        "Worst drop": f"{100 * max(drops):.2f}",
        "Lossy winners": str(sum(not outcome.lossless for outcome in outcomes)),
        "Pruned": str(sum(outcome.changes_structure for outcome in outcomes)),
        "Median speed-up": f"{statistics.median(outcome.speedup for outcome in outcomes):.1f}",
    }


def experiment(work: Path, arguments: argparse.Namespace) -> list[list[Outcome]]:
    """The outcomes for each family, with labels and without."""
    kinds = [(family, labelled) for family in arguments.families for labelled in (True, False)]
    runs = [Run(*kind, seed) for seed in range(arguments.seeds) for kind in kinds]
    log = work / "runs.jsonl"
    done = recall(log)
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for made in [pool.submit(prepare, f, arguments.shared, work) for f in arguments.families]:
            made.result()
        limits = (arguments.max_drop, arguments.time_limit)
        pending = [pool.submit(try_once, run, work, *limits) for run in runs if run not in done]
        for finished in as_completed(pending):
            outcome = finished.result()
            done[outcome.run] = outcome
            with log.open("a") as file:
                print(json.dumps(asdict(outcome)), file=file)
            print(outcome, file=sys.stderr, flush=True)
    return [[done[run] for run in runs if (run.family, run.labelled) == kind] for kind in kinds]


def main() -> int:
    arguments = parse_arguments()
    (work := arguments.work / "promise").mkdir(parents=True, exist_ok=True)
    try:
        groups = experiment(work, arguments)
    except BadInput as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 2
    machine, budget = describe_machine(), arguments.max_drop
    print(*grid([cells(outcomes, budget) for outcomes in groups]), sep="\n")
    print(
        f"\nDrops are in points of labelled accuracy, for a budget of {100 * budget:g}. The"
        " speed-up is from Burnish's own race.\n"
        f"{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores."
    )
    shares = [statistics.mean(outcome.drop <= budget for outcome in group) for group in groups]
    return int(min(shares) < PROMISED_SHARE)


if __name__ == "__main__":
    sys.exit(main())
