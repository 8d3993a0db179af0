"""Race a package that transcribes against faster-whisper, from the sound to its text.

The speech is synthetic: espeak-ng reads the start of a review, for up to 30 s.
"""

import re
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.comparison import BURNISH, Comparison, against_the_fastest
from benchmarks.harness.isolation import Worker
from benchmarks.harness.jobs import optimize, search_cells
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.scoring import Estimate
from benchmarks.harness.timing import paired_ratio, paired_rounds, seconds_per_call
from benchmarks.models.data import REVIEWS, read_texts
from benchmarks.rivals import transcribers
from benchmarks.rivals.transcribers import FASTER_WHISPER, RATE, TRANSFORMERS, Transcriber

MODELS = {"whisper-tiny": "openai/whisper-tiny", "whisper-base": "openai/whisper-base"}
GIVEN, UNSEEN, MOST_WORDS, WINDOW_SECONDS = 48, 24, 80, 30
VOICES = ("en-us", "en-gb", "en-us+f3", "en-gb-x-rp")
# The beams and the rounds.
RACES = {"greedy": (1, 11), "5 beams": (5, 7)}


def record(review: str, voice: str, file: Path) -> tuple[Any, str]:
    """The sound and the text of as many words as fit a window."""
    import soundfile
    import soxr

    words = review.replace("<br />", " ").split()[:MOST_WORDS]
    while True:
        text = " ".join(words)
        subprocess.run(["espeak-ng", "-v", voice, "-s", "160", "-w", file, "--", text], check=True)
        sound, rate = soundfile.read(file, dtype="float32")
        if len(sound) <= WINDOW_SECONDS * rate:
            return soxr.resample(sound, rate, RATE), text
        words.pop()


def word_errors(said: list[str], heard: list[str]) -> np.ndarray:
    """For each recording, its errors and its words. Case and punctuation do not count."""
    import jiwer

    def plain(text: str) -> str:
        return re.sub(r"[^\w']+", " ", text.lower())

    pairs = [jiwer.process_words(plain(a), plain(b)) for a, b in zip(said, heard, strict=True)]
    return np.array([(own.wer * len(own.references[0]), len(own.references[0])) for own in pairs]).T


def rate_of(errors: np.ndarray, words: np.ndarray) -> Estimate:
    rate = errors.sum() / words.sum()
    return Estimate(rate, np.sqrt(np.sum((errors - rate * words) ** 2)) / words.sum())


def seconds_of(transcribe: Transcriber, beams: int, sound: Any) -> float:
    return seconds_per_call(lambda: transcribe(sound, beams))


def texts_of(transcribe: Transcriber, sounds: list[Any]) -> list[str]:
    return [transcribe(sound, 1) for sound in sounds]


def measure(name: str, options: Options) -> Iterator[Cells | Comparison]:
    hub_name, folder = MODELS[name], options.folder(f"speech_{name}")
    given, unseen = (options.folder(f"speech_{name}", own) for own in ("given", "unseen"))
    spoken = [
        record(review, VOICES[i % len(VOICES)], (given if i < GIVEN else unseen) / f"{i}.wav")
        for i, review in enumerate(read_texts(options.shared, REVIEWS)[0][: GIVEN + UNSEEN])
    ]
    sounds, said = map(list, zip(*spoken[GIVEN:], strict=True))
    package = folder / "package"
    job = optimize(f"hf:{hub_name}", package, options, data=given, max_drop=options.max_drop)

    kinds = [TRANSFORMERS, FASTER_WHISPER, BURNISH]
    with Worker(folder / "prepare.log") as worker:
        worker.call(transcribers.convert, hub_name, folder)
    with ExitStack() as stack:
        workers = {kind: stack.enter_context(Worker(folder / f"{kind}.log")) for kind in kinds}
        say("  scoring")
        errors = {}
        for kind, worker in workers.items():
            worker.hold(transcribers.open_transcriber, kind, hub_name, folder, options.threads)
            errors[kind] = word_errors(said, worker.call(texts_of, sounds))
        say("  timing")
        timed = kinds if options.all_rows else kinds[1:]
        times = {
            own: paired_rounds(
                {kind: partial(workers[kind].call, seconds_of, beams) for kind in timed},
                sounds[:rounds],
                options.seed,
            )
            for own, (beams, rounds) in RACES.items()
        }

    for kind in kinds:
        wrong, words = errors[kind]
        row: Cells = {"Version": kind, "Word errors, %": rate_of(wrong, words)}
        if kind != TRANSFORMERS:
            row["Their rise, points"] = rate_of(wrong - errors[TRANSFORMERS][0], words)
        for own, seconds in times.items() if kind in timed else ():
            row[f"{own.capitalize()}, ms"] = 1e3 * statistics.median(seconds[kind])
            if kind != BURNISH:
                row[f"Burnish's lead, {own}"] = paired_ratio(seconds[kind], seconds[BURNISH])
        yield row | (search_cells(job.report) if kind == BURNISH else {})
    words = errors[TRANSFORMERS][1]
    losses = {
        k: rate_of(own - errors[TRANSFORMERS][0], words).value for k, (own, _) in errors.items()
    }
    yield against_the_fastest(hub_name, "30 s of speech", times["greedy"], "Word errors", losses)
