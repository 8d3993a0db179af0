"""Race generating packages against CTranslate2, llama.cpp and transformers' own generate.

Each contender generates the same number of tokens for prompts that Burnish never saw, and is then
scored by teacher forcing on continuations that the source draws for them.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.harness import steps
from benchmarks.harness.comparison import BURNISH, Comparison, against_the_fastest
from benchmarks.harness.isolation import Worker
from benchmarks.harness.jobs import optimize, search_cells
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.scoring import Estimate
from benchmarks.harness.timing import paired_ratio, paired_rounds, seconds_per_call
from benchmarks.models.data import REVIEWS, read_texts
from benchmarks.rivals import generators
from benchmarks.rivals.generators import (
    CTRANSLATE2,
    LLAMA_CPP,
    TRANSFORMERS,
    Drawn,
    Generator,
)
from benchmarks.rivals.llama_cpp import Tokens

# Each has its hub name, what its prompts begin with, and the rivals that take it.
MODELS = {
    "distilgpt2": ("distilbert/distilgpt2", "", [CTRANSLATE2]),
    "gpt2": ("openai-community/gpt2", "", [CTRANSLATE2, *LLAMA_CPP]),
    "gptneo": ("EleutherAI/gpt-neo-125m", "", []),
    "t5-small": ("google-t5/t5-small", "translate English to German: ", [CTRANSLATE2]),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "", [*LLAMA_CPP]),
}
GIVEN, UNSEEN, PROMPT_WORDS = 128, 64, 20
# The prompt's tokens, the new ones, the beams and the rounds.
RACES = {
    "first token": (20, 1, 1, 11),
    "greedy": (20, 64, 1, 11),
    "beams": (20, 64, 4, 7),
    "long prompt": (512, 1, 1, 7),
}
PUBLISHED = {"greedy": "64 new tokens", "long prompt": "a prompt of 512 tokens"}
READER = "a plain read"


def read_prompts(shared: Path, prefix: str) -> list[str]:
    reviews = read_texts(shared, REVIEWS)[0][: GIVEN + UNSEEN]
    words = (review.replace("<br />", " ").split()[:PROMPT_WORDS] for review in reviews)
    return [prefix + " ".join(first) for first in words]


def seconds_of(generator: Generator, tokens: int, beams: int, prompt: Tokens) -> float:
    def generate() -> None:
        if (made := generator.generate(prompt, tokens, beams)) != tokens:
            raise RuntimeError(f"it made {made} tokens, not {tokens}")

    generator.generate(prompt[:4], 2, beams)
    return seconds_per_call(generate)


def changes_of(generator: Generator, texts: list[Drawn]) -> list[np.ndarray]:
    """Of each token's negative log-likelihood, from the source's."""
    return [np.subtract(generator.surprises(t.prompt, t.following), t.surprises) for t in texts]


def perplexity_rise(changes: list[np.ndarray]) -> Estimate:
    sums, counts = np.array([own.sum() for own in changes]), np.array(list(map(len, changes)))
    mean = sums.sum() / counts.sum()
    return Estimate(np.expm1(mean), np.sqrt(np.sum((sums - mean * counts) ** 2)) / counts.sum())


def race(
    workers: dict[str, Worker], texts: list[Drawn], name: str, seed: int
) -> dict[str, list[float]]:
    length, tokens, beams, rounds = RACES[name]
    laps = {
        kind: partial(worker.call, seconds_of, tokens, beams)
        for kind, worker in workers.items()
        if (beams == 1 or kind not in LLAMA_CPP) and (kind != READER or name == "greedy")
    }
    prompts = [list(islice(cycle(text.plain), length)) for text in texts[:rounds]]
    return paired_rounds(laps, prompts, seed)


def measure(name: str, options: Options) -> Iterator[Cells | Comparison]:
    hub_name, prefix, rivals = MODELS[name]
    folder, prompts = options.folder(f"generation_{name}"), read_prompts(options.shared, prefix)
    (given := folder / "prompts.txt").write_text("\n".join(prompts[:GIVEN]), encoding="utf-8")
    package = folder / "package"
    job = optimize(f"hf:{hub_name}", package, options, data=given, max_drop=options.max_drop)
    step_bytes = steps.weight_bytes(package)

    kinds = [*([TRANSFORMERS] if options.all_rows or not rivals else []), *rivals, BURNISH]
    with Worker(folder / "prepare.log") as worker:
        texts = worker.call(generators.draw_continuations, hub_name, prompts[GIVEN:])
        for kind in rivals:
            worker.call(generators.convert, kind, hub_name, folder)
    with ExitStack() as stack:
        workers = {k: stack.enter_context(Worker(folder / f"{k}.log")) for k in [*kinds, READER]}
        workers[READER].hold(steps.Reader, step_bytes, options.threads)
        for kind in kinds:
            workers[kind].hold(generators.open_generator, kind, hub_name, folder, options.threads)
        say("  timing")
        times = {own: race(workers, texts, own, options.seed) for own in RACES}
        say("  scoring")
        changes = {k: workers[k].call(changes_of, texts) for k in kinds if k != TRANSFORMERS}

    for kind in kinds:
        row: Cells = {"Version": kind}
        for own, seconds in times.items():
            if kind not in seconds:
                continue
            tokens, median = RACES[own][1], statistics.median(seconds[kind])
            row |= (
                {f"Tokens/s, {own}": tokens / median}
                if tokens > 1
                else {f"{own.capitalize()}, ms": 1e3 * median}
            )
            if kind != BURNISH and own != "first token":
                row[f"Burnish's lead, {own}"] = paired_ratio(seconds[kind], seconds[BURNISH])
        if kind in changes:
            row["Perplexity's rise, %"] = perplexity_rise(changes[kind])
            # On drawn tokens this has the same mean, and far less noise.
            row["Expected rise, %"] = perplexity_rise([d + np.expm1(-d) for d in changes[kind]])
        if kind == BURNISH:
            first = statistics.median(times["first token"][BURNISH])
            later = [seconds - first for seconds in times["greedy"][BURNISH]]
            share = (RACES["greedy"][1] - 1) / RACES["greedy"][1]
            reads = [share * seconds for seconds in times["greedy"][READER]]
            row |= {
                "MB a step": step_bytes / 1e6,
                "Share of the bandwidth": paired_ratio(reads, later),
            }
            row |= steps.cold_start(package) | search_cells(job.report)
        yield row

    losses = {kind: perplexity_rise(own).value for kind, own in changes.items()}
    for own, call in PUBLISHED.items():
        seconds = {kind: laps for kind, laps in times[own].items() if kind != READER}
        if len(seconds) > 1:
            yield against_the_fastest(hub_name, call, seconds, "Perplexity", losses)
