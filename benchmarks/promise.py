"""Test the gate's promise: on fresh data the drop is within the budget in 9 runs of 10.

Each seed gives Burnish another part of the digits that the network was not trained on, and scores
its package on the rest. The figures go to WORK/promise/results.json.
"""

import os

# Set before any library loads, and inherited by every process started from here.
os.environ.update(ORT_DISABLE_TELEMETRY="1")

import argparse
import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from places import REPOSITORY

sys.path.append(str(REPOSITORY / "examples" / "mnist"))

import numpy as np
from compare import infer, say
from digit_network import INPUT, train_and_export
from digits import BadInput, Digits, read_part
from isolation import StepFailed, Worker
from jobs import FinishedJob, run_optimize
from machine import describe_machine
from models import Arrays
from places import add_shared, add_work
from runners import Contender, Runner, open_onnxruntime, open_package, shapes_of
from scoring import Logits, Score, fit_temperature, score
from table import describe, grid, points, winner_of

TRAINING, GIVEN = 4000, 1000


@dataclass(frozen=True)
class Trial:
    seed: int
    job: FinishedJob
    unseen: Score


def percentage(text: str) -> float:
    share = float(text.removesuffix("%")) / 100
    if not (text.endswith("%") and 0 < share < 1):
        raise ValueError(text)
    return share


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--seeds", type=int, default=20, help="how many splits (default: 20)")
    parser.add_argument("--max-drop", type=percentage, default="1%", help="default: %(default)s")
    parser.add_argument("--time-limit", default="45s", help="of each search (default: 45s)")
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error(f"--seeds is {arguments.seeds}. Give 1 or more.")
    return arguments


def divide(digits: Digits) -> tuple[Digits, Digits]:
    """For training, and for the trials. Shuffled, because the file's halves differ in writers."""
    channels_first = Digits(digits.images.transpose(0, 3, 1, 2), digits.labels)
    order = np.random.default_rng(0).permutation(len(digits))
    return channels_first[order[:TRAINING]], channels_first[order[TRAINING:]]


def infer_each(run: Runner, feeds: list[Arrays]) -> Logits:
    return np.stack([infer(run, feed) for feed in feeds])


def logits_of(contender: Contender, digits: Digits, log: Path) -> Logits:
    """One digit a call, which is what the package was optimized for."""
    feeds = [{INPUT: image[np.newaxis]} for image in digits.images]
    with Worker(log) as worker:
        worker.hold(contender.open, contender.path, shapes_of(feeds), 1)
        return worker.call(infer_each, feeds)


def run_trial(
    graph: Path, pool: Digits, source: Logits, seed: int, arguments: argparse.Namespace
) -> Trial:
    given, unseen = np.split(np.random.default_rng(seed).permutation(len(pool)), [GIVEN])
    samples, package = graph.with_name("given.npz"), graph.with_suffix(".burnish")
    np.savez(samples, allow_pickle=False, labels=pool.labels[given], **{INPUT: pool.images[given]})
    command = [graph, "--data", samples, "--metric", "top1", "--max-drop", arguments.max_drop]
    command += ["--threads", arguments.threads, "--seed", seed]
    command += ["--time-limit", arguments.time_limit, "-o", package, "--json", "--quiet"]
    job = run_optimize([*map(str, command)])

    ours = logits_of(Contender(open_package, package), pool[unseen], graph.with_name("package.log"))
    labels = pool.labels[unseen].astype(np.int64)
    temperature = fit_temperature(source[unseen], labels)
    return Trial(seed, job, score(source[unseen], ours, labels, temperature))


def cells(trial: Trial, budget: float) -> dict[str, str]:
    winner = winner_of(trial.job.report)
    return {
        "Seed": str(trial.seed),
        "Winner": describe(winner),
        "Speed-up": f"{winner['speedup']['value']:.2f}" if winner["speedup"] else "",
        "The gate's bound": f"{100 * winner['drop']['high']:.2f}" if winner["drop"] else "lossless",
        "Unseen expected drop": points(trial.unseen.expected_drop),
        "Unseen labelled drop": points(trial.unseen.labelled_drop),
        "Within the budget": "yes" if trial.unseen.expected_drop.value <= budget else "no",
        "Job, s": f"{trial.job.usage.seconds:.0f}",
    }


def conclusion(trials: list[Trial], budget: float) -> str:
    expected = sum(trial.unseen.expected_drop.value <= budget for trial in trials)
    labelled = sum(trial.unseen.labelled_drop.value <= budget for trial in trials)
    lossy = sum(not winner_of(trial.job.report)["lossless"] for trial in trials)
    cut = sum(bool(trial.job.report["ended_early"]) for trial in trials)
    return (
        f"The expected drop was within {100 * budget:g}% in {expected} of {len(trials)} splits, and"
        f" the labelled drop in {labelled}. Lossy winners: {lossy}. Searches that ended early:"
        f" {cut}."
    )


def experiment(digits: Digits, work: Path, arguments: argparse.Namespace) -> None:
    training, pool = divide(digits)
    graph = work / "cnn.onnx"
    if not graph.exists():
        say("training")
        with Worker(work / "training.log") as worker:
            worker.call(train_and_export, training.images, training.labels.astype(np.int64), graph)
    source = logits_of(Contender(open_onnxruntime, graph), pool, work / "source.log")

    trials = []
    for seed in range(arguments.seeds):
        trials.append(run_trial(graph, pool, source, seed, arguments))
        (work / "results.json").write_text(json.dumps([asdict(t) for t in trials], indent=1))
        lines = grid([cells(trials[-1], arguments.max_drop)])
        print(*(lines[-1:] if seed else lines), sep="\n", flush=True)

    machine = describe_machine()
    print(
        f"\n{conclusion(trials, arguments.max_drop)}\n"
        f"{TRAINING} digits trained the network, whose accuracy on the others is"
        f" {np.mean(source.argmax(axis=1) == pool.labels):.1%}. Of those, each split gives {GIVEN}"
        f" to Burnish and leaves {len(pool) - GIVEN} unseen. Drops are in points; ± is one standard"
        " error. The speed-up is from Burnish's own race.\n"
        f"{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores."
    )


def main() -> int:
    arguments = parse_arguments()
    folder, work = arguments.shared / "data" / "mnist", arguments.work / "promise"
    try:
        digits = read_part(folder, "t10k")
        if digits is None:
            raise BadInput(f"{folder} lacks MNIST's test digits.\nGive --shared.")
        work.mkdir(parents=True, exist_ok=True)
        experiment(digits, work, arguments)
    except (BadInput, StepFailed) as failure:
        say(f"error: {failure}")
        return 2 if isinstance(failure, BadInput) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
