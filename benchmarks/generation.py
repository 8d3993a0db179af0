"""Race generating packages against transformers' own generate and CTranslate2.

Each contender generates the same number of tokens for prompts that Burnish never saw, and is then
scored by teacher forcing on continuations that the source draws for them.
"""

import os

os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

import argparse
import csv
import random
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from compare import say
from generators import KINDS, Generator, Tokens, convert, draw_continuations, open_generator
from isolation import StepFailed, Worker
from jobs import run_optimize
from machine import describe_machine
from places import add_shared, add_work
from table import describe, grid, winner_of
from timing import paired_ratio

# Each has its hub name, and what its prompts begin with.
MODELS = {
    "distilgpt2": ("distilbert/distilgpt2", ""),
    "gptneo": ("EleutherAI/gpt-neo-125m", ""),
    "t5-small": ("google-t5/t5-small", "translate English to German: "),
}
GIVEN, UNSEEN, PROMPT_WORDS = 128, 32, 20
# New tokens, beams and rounds.
RACES = {"first": (1, 1, 15), "greedy": (64, 1, 9), "beams": (64, 4, 7)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--max-drop", default="2%", help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--reuse", action="store_true", help="keep a package of an earlier run")
    return parser.parse_args()


def read_prompts(shared: Path, prefix: str) -> list[str]:
    with (shared / "data" / "imdb" / "test.csv").open(encoding="utf-8", newline="") as file:
        reviews = [max(row, key=len) for row in list(csv.reader(file))[1:]]
    words = (review.replace("<br />", " ").split()[:PROMPT_WORDS] for review in reviews)
    return [prefix + " ".join(first) for first in words][: GIVEN + UNSEEN]


def seconds_of(generator: Generator, prompt: Tokens, tokens: int, beams: int) -> float:
    generator.generate(prompt, 2, beams)
    start = time.perf_counter()
    made = generator.generate(prompt, tokens, beams)
    seconds = time.perf_counter() - start
    if made != tokens:
        raise RuntimeError(f"it made {made} tokens, not {tokens}")
    return seconds


def surprises_of(generator: Generator, pairs: list[tuple[Tokens, Tokens]]) -> list[float]:
    return [generator.surprise(prompt, following) for prompt, following in pairs]


def race(
    workers: dict[str, Worker], prompts: list[Tokens], tokens: int, beams: int, rounds: int
) -> dict[str, list[float]]:
    order = random.Random(0)
    seconds: dict[str, list[float]] = {name: [] for name in workers}
    for prompt in prompts[:rounds]:
        for name in order.sample(list(workers), len(workers)):
            seconds[name].append(workers[name].call(seconds_of, prompt, tokens, beams))
    return seconds


def rise_text(own: list[float], source: list[float], lengths: list[int]) -> str:
    gaps, counts = np.subtract(own, source), np.array(lengths)
    mean = gaps.sum() / counts.sum()
    error = np.sqrt(np.sum((gaps - mean * counts) ** 2)) / counts.sum()
    return f"{100 * np.expm1(mean):.2f} ± {100 * error:.2f}"


def benchmark(name: str, arguments: argparse.Namespace) -> None:
    hub_name, prefix = MODELS[name]
    folder = arguments.work / f"generation_{name}"
    folder.mkdir(parents=True, exist_ok=True)
    prompts = read_prompts(arguments.shared, prefix)
    (folder / "prompts.txt").write_text("\n".join(prompts[:GIVEN]), encoding="utf-8")
    if not (arguments.reuse and (folder / "package").exists()):
        command = [f"hf:{hub_name}", "--data", folder / "prompts.txt", "-o", folder / "package"]
        command += ["--max-drop", arguments.max_drop, "--threads", arguments.threads, "--json"]
        job = run_optimize([*map(str, command)])
        say(f"  {describe(winner_of(job.report))}")
        print(f"{job.report['verdict']} The job took {job.usage.seconds:.0f} s.")

    kinds = list(KINDS)
    with Worker(folder / "prepare.log") as worker:
        pairs = worker.call(draw_continuations, hub_name, prompts[GIVEN:])
        try:
            worker.call(convert, hub_name, folder)
        except StepFailed as failure:
            print(f"CTranslate2 does not take it: {failure}")
            kinds.remove("CTranslate2 int8")
    with ExitStack() as stack:
        workers = {kind: stack.enter_context(Worker(folder / f"{kind}.log")) for kind in kinds}
        for kind, worker in workers.items():
            worker.hold(open_generator, kind, hub_name, folder, arguments.threads)
        unseen = [prompt for prompt, _ in pairs]
        times = {title: race(workers, unseen, *settings) for title, settings in RACES.items()}
        scores = {kind: worker.call(surprises_of, pairs) for kind, worker in workers.items()}

    rows = []
    for kind in kinds:
        row = {
            name: kind,
            "First token, ms": f"{1e3 * statistics.median(times['first'][kind]):.1f}",
        }
        for title in ("greedy", "beams"):
            ratio = paired_ratio(times[title][kind], times[title]["Burnish"])
            row[f"Tokens/s, {title}"] = (
                f"{RACES[title][0] / statistics.median(times[title][kind]):.1f}"
            )
            row[f"Burnish's lead, {title}"] = (
                f"{ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f})"
            )
        lengths = [len(following) for _, following in pairs]
        row["Perplexity's rise, %"] = rise_text(scores[kind], scores["transformers"], lengths)
        rows.append(row)
    print("", *grid(rows), "", sep="\n", flush=True)


def main() -> int:
    arguments = parse_arguments()
    status = 0
    for name in arguments.models:
        say(name)
        try:
            benchmark(name, arguments)
        except StepFailed as failure:
            say(f"error: {name}: {failure}")
            status = 1
    machine = describe_machine()
    print(f"{machine.processor} ({', '.join(machine.features)}), {arguments.threads} threads.")
    return status


if __name__ == "__main__":
    sys.exit(main())
