"""Ordinary files for each task, made from the shared reviews, sentences and photographs."""

import json
import re
import shutil
import wave
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.models.data import PHOTOS, REVIEWS, SENTENCES, find_data, read_texts

QUESTIONS = ("Who is named?", "What is the film about?", "What is the verdict?", "What is bad?")
VOICES, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@dataclass(frozen=True)
class TaskData:
    given: Path
    """To optimize on."""
    inputs: list[Any]
    """Fresh ones, as `predict` takes them."""
    labels: list[Any] | None = None


def reviews(shared: Path) -> list[str]:
    return [
        " ".join(text.replace("<br />", " ").split()) for text in read_texts(shared, REVIEWS)[0]
    ]


def _sentences(review: str) -> list[str]:
    return re.split(r"(?<=[.!?]) (?=[A-Z])", review)


def _table(folder: Path, rows: list[dict[str, str]]) -> Path:
    (file := folder / "given.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def queries(shared: Path, folder: Path, count: int) -> TaskData:
    """A review's first sentence asks for its next 60 words."""
    parts = [own for review in reviews(shared) if (own := _sentences(review))[2:]]
    pairs = [
        (" ".join(own[0].split()[:20]), " ".join(" ".join(own[1:]).split()[:60])) for own in parts
    ]
    rows = [{"query": query, "passage": passage} for query, passage in pairs[:count]]
    return TaskData(_table(folder, rows), pairs[count:])


def names(shared: Path, folder: Path, count: int) -> TaskData:
    """Sentences with a capital inside, from other reviews for each side."""
    texts = reviews(shared)
    given, fresh = (
        [
            own
            for review in half
            for own in _sentences(review)
            if re.search(r"[a-z] [A-Z][a-z]", own)
        ]
        for half in (texts[:250], texts[250:])
    )
    (file := folder / "given.txt").write_text("\n".join(given[:count]), encoding="utf-8")
    return TaskData(file, fresh[:400])


def questions(shared: Path, folder: Path, count: int) -> TaskData:
    rows = [
        {"question": QUESTIONS[n % len(QUESTIONS)], "context": " ".join(review.split()[:100])}
        for n, review in enumerate(reviews(shared))
    ]
    return TaskData(_table(folder, rows[:count]), rows[count:])


def photographs(shared: Path, folder: Path, count: int) -> TaskData:
    files = sorted(find_data(shared, PHOTOS).glob("*/*.JPEG"))
    (given := folder / "given").mkdir(exist_ok=True)
    for file in files[::2][:count]:
        shutil.copy(file, given)
    return TaskData(given, [str(file) for file in files[1::2][::5]])


def objects(shared: Path, folder: Path, count: int) -> TaskData:
    """The same photographs, with the names of the fresh ones' classes."""
    lines = find_data(shared, "imagenet/classes.txt").read_text().splitlines()
    name_of = dict(line.split(maxsplit=1) for line in lines)
    fresh = sorted(find_data(shared, PHOTOS).glob("*/*.JPEG"))[1::2]
    given = photographs(shared, folder, count).given
    return TaskData(given, list(map(str, fresh)), [name_of[own.parent.name] for own in fresh])


def sentiments(shared: Path, folder: Path, count: int) -> TaskData:
    texts, labels = read_texts(shared, SENTENCES)
    words = [("NEGATIVE", "POSITIVE")[label] for label in labels]
    rows = [{"text": text, "label": word} for text, word in zip(texts, words, strict=True)]
    return TaskData(_table(folder, rows[:count]), texts[count:], words[count:])


def harsh_sentences(shared: Path, folder: Path, count: int) -> TaskData:
    harsh = re.compile(r"stupid|idiot|crap|suck|damn|hell\b|kill|hate|dumb|ugly|awful|worst|sex")
    texts = [own for review in reviews(shared) for own in _sentences(review) if harsh.search(own)]
    return TaskData(_table(folder, [{"text": own} for own in texts[:count]]), texts[count:])


def speech(shared: Path, folder: Path, count: int) -> TaskData:
    """Piper reads the first words of SST-2's sentences. wav2vec2 mishears half of espeak-ng's."""
    import piper
    from huggingface_hub import hf_hub_download

    voice = piper.PiperVoice.load(*(hf_hub_download(VOICES, VOICE + end) for end in ("", ".json")))
    steady = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    texts = [" ".join(re.findall("[a-z]{2,}", own)[:8]) for own in read_texts(shared, SENTENCES)[0]]
    texts = list(filter(None, texts))[: count + 100]
    files = [folder / ("given" if n < count else "fresh") / f"{n}.wav" for n in range(len(texts))]
    for text, file in zip(texts, files, strict=True):
        file.parent.mkdir(exist_ok=True)
        with wave.open(str(file), "wb") as recording:
            voice.synthesize_wav(f"{text}.", recording, steady)
        file.with_suffix(".txt").write_text(text)
    return TaskData(
        folder / "given", list(map(str, files[count:])), [t.upper() for t in texts[count:]]
    )
