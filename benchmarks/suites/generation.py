"""Race generating packages against transformers' own generate and CTranslate2.

Each contender generates the same number of tokens for prompts that Burnish never saw, and is then
scored by teacher forcing on continuations that the source draws for them.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness.isolation import StepFailed, Worker
from benchmarks.harness.jobs import optimize, search_cells
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.scoring import Estimate
from benchmarks.harness.timing import paired_ratio, paired_rounds, seconds_per_call
from benchmarks.models.data import REVIEWS, read_texts
from benchmarks.rivals import generators
from benchmarks.rivals.generators import BURNISH, CTRANSLATE2, TRANSFORMERS, Generator, Tokens

# Each has its hub name, and what its prompts begin with.
MODELS = {
    "distilgpt2": ("distilbert/distilgpt2", ""),
    "gptneo": ("EleutherAI/gpt-neo-125m", ""),
    "t5-small": ("google-t5/t5-small", "translate English to German: "),
}
GIVEN, UNSEEN, PROMPT_WORDS = 128, 32, 20
# New tokens, beams and rounds.
RACES = {"first": (1, 1, 15), "greedy": (64, 1, 9), "beams": (64, 4, 7)}


def read_prompts(shared: Path, prefix: str) -> list[str]:
    reviews = read_texts(shared, REVIEWS)[0][: GIVEN + UNSEEN]
    words = (review.replace("<br />", " ").split()[:PROMPT_WORDS] for review in reviews)
    return [prefix + " ".join(first) for first in words]


def seconds_of(generator: Generator, tokens: int, beams: int, prompt: Tokens) -> float:
    def generate() -> None:
        if (made := generator.generate(prompt, tokens, beams)) != tokens:
            raise RuntimeError(f"it made {made} tokens, not {tokens}")

    generator.generate(prompt, 2, beams)
    return seconds_per_call(generate)


def surprises_of(generator: Generator, pairs: list[tuple[Tokens, Tokens]]) -> list[float]:
    return [generator.surprise(prompt, following) for prompt, following in pairs]


def perplexity_rise(own: list[float], source: list[float], lengths: list[int]) -> Estimate:
    gaps, counts = np.subtract(own, source), np.array(lengths)
    mean = gaps.sum() / counts.sum()
    return Estimate(np.expm1(mean), np.sqrt(np.sum((gaps - mean * counts) ** 2)) / counts.sum())


def measure(name: str, options: Options) -> Iterator[Cells]:
    hub_name, prefix = MODELS[name]
    folder, prompts = options.folder(f"generation_{name}"), read_prompts(options.shared, prefix)
    (given := folder / "prompts.txt").write_text("\n".join(prompts[:GIVEN]), encoding="utf-8")
    package = folder / "package"
    job = optimize(f"hf:{hub_name}", package, options, data=given, max_drop=options.max_drop)

    kinds = [TRANSFORMERS, CTRANSLATE2, BURNISH]
    with Worker(folder / "prepare.log") as worker:
        pairs = worker.call(generators.draw_continuations, hub_name, prompts[GIVEN:])
        try:
            worker.call(generators.convert, hub_name, folder)
        except StepFailed as failure:
            say(f"  CTranslate2 does not take it: {failure}")
            kinds.remove(CTRANSLATE2)
    unseen, lengths = [prompt for prompt, _ in pairs], [len(following) for _, following in pairs]
    with ExitStack() as stack:
        workers = {kind: stack.enter_context(Worker(folder / f"{kind}.log")) for kind in kinds}
        for kind, worker in workers.items():
            worker.hold(generators.open_generator, kind, hub_name, folder, options.threads)
        times = {}
        for race, (tokens, beams, rounds) in RACES.items():
            laps = {kind: partial(workers[kind].call, seconds_of, tokens, beams) for kind in kinds}
            times[race] = paired_rounds(laps, unseen[:rounds], options.seed)
        scores = {kind: worker.call(surprises_of, pairs) for kind, worker in workers.items()}

    for kind in kinds:
        row = {"Version": kind, "First token, ms": 1e3 * statistics.median(times["first"][kind])}
        for race in ("greedy", "beams"):
            row[f"Tokens/s, {race}"] = RACES[race][0] / statistics.median(times[race][kind])
            row[f"Burnish's lead, {race}"] = paired_ratio(times[race][kind], times[race][BURNISH])
        row["Perplexity's rise, %"] = perplexity_rise(scores[kind], scores[TRANSFORMERS], lengths)
        yield row | (search_cells(job.report) if kind == BURNISH else {})
