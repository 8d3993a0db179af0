"""Ordinary files for each task, made from the shared data."""

import json
import random
import re
import shutil
import wave
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from benchmarks.models.data import PHOTOS, REVIEWS, SENTENCES, find_data, read_texts

NEWS, QUESTIONS = "conll2003/dev.conll", "xquad/en.json"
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
    """Sentences of CoNLL-2003, from other articles for each side. A label is a list of entities."""
    from seqeval.metrics.sequence_labeling import get_entities

    articles = re.split(r"-DOCSTART-.*", find_data(shared, NEWS).read_text(encoding="utf-8"))
    given, fresh = (
        [own for article in half for own in article.strip().split("\n\n") if own]
        for half in (articles[::2], articles[1::2])
    )
    draw = random.Random(0).sample
    (file := folder / "given.conll").write_text("\n\n".join(draw(given, count)), encoding="utf-8")
    texts, labels = [], []
    for sentence in draw(fresh, 2 * count):
        words, *_, tags = zip(*map(str.split, sentence.splitlines()), strict=True)
        starts = [0, *accumulate(len(word) + 1 for word in words)]
        texts.append(" ".join(words))
        labels.append(
            [
                {"entity_group": kind, "start": starts[first], "end": starts[last + 1] - 1}
                for kind, first, last in get_entities(list(tags))
            ]
        )
    return TaskData(file, texts, labels)


def questions(shared: Path, folder: Path, count: int) -> TaskData:
    """XQuAD's, on other passages for each side."""
    articles = json.loads(find_data(shared, QUESTIONS).read_text(encoding="utf-8"))["data"]
    passages = [own for article in articles for own in article["paragraphs"]]
    random.Random(0).shuffle(passages)
    end = bisect_left(list(accumulate(len(own["qas"]) for own in passages)), count) + 1
    (file := folder / "given.json").write_text(
        json.dumps({"data": [{"paragraphs": passages[:end]}]})
    )
    fresh = [(own["context"], asked) for own in passages[end:] for asked in own["qas"]][:400]
    inputs = [{"question": asked["question"], "context": context} for context, asked in fresh]
    return TaskData(file, inputs, [[own["text"] for own in asked["answers"]] for _, asked in fresh])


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
