"""The real models of the benchmark, each with its samples and how it is measured.

The frameworks are imported inside the functions, so a run that reuses its exports needs none.
"""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Text:
    sentences: list[str]
    tokenizer: Any


@dataclass(frozen=True)
class Source:
    """A PyTorch model, its inputs in call order, and the axes that stay dynamic in each."""

    module: Any
    inputs: Arrays
    labels: NDArray[np.int64] | None
    axes: dict[int, str]
    text: Text | None = None


@dataclass(frozen=True)
class Model:
    hub_name: str
    load: Callable[[str, Path], Source]
    transformer: bool
    metric: str = "top1"
    batch: int = 1
    # Without a budget, there are no int8 peers either.
    lossless: bool = False
    # Each sentence runs without the padding that it is stored with.
    own_lengths: bool = False
    # The most steering samples that the peers calibrate on.
    calibration_limit: int | None = None


def read_photos(
    shared: Path, preprocess: Callable[[Any], Any]
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    from PIL import Image

    folder = shared / "data" / "imagenet"
    # Only some classes have a folder, so a label is a line of this file, not a folder's rank.
    lines = (folder / "classes.txt").read_text().splitlines()
    label_of = {line.split()[0]: label for label, line in enumerate(lines)}
    paths = sorted(folder.glob("val/*/*.JPEG"))
    pixels = []
    for path in paths:
        with Image.open(path) as image:
            pixels.append(np.asarray(preprocess(image.convert("RGB")), dtype=np.float32))
    return np.stack(pixels), np.array([label_of[path.parent.name] for path in paths], np.int64)


def load_timm(hub_name: str, shared: Path) -> Source:
    import timm

    module = timm.create_model(f"hf-hub:{hub_name}", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    pixels, labels = read_photos(shared, transform)
    return Source(module, {"x": pixels}, labels, {0: "batch"})


def load_vit(hub_name: str, shared: Path) -> Source:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    processor = AutoImageProcessor.from_pretrained(hub_name)
    pixels, labels = read_photos(shared, lambda image: processor(image)["pixel_values"][0])
    module = AutoModelForImageClassification.from_pretrained(hub_name)
    return Source(module, {"pixel_values": pixels}, labels, {0: "batch"})


def load_dinov2(hub_name: str, shared: Path) -> Source:
    from embedders import ClassToken
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(hub_name)
    pixels, _ = read_photos(shared, lambda image: processor(image)["pixel_values"][0])
    module = ClassToken(AutoModel.from_pretrained(hub_name))
    return Source(module, {"pixel_values": pixels}, None, {0: "batch"})


def read_sentences(hub_name: str, shared: Path) -> tuple[Text, NDArray[np.int64]]:
    from transformers import AutoTokenizer

    with (shared / "data" / "sst2" / "dev.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    text = Text([row["sentence"] for row in rows], AutoTokenizer.from_pretrained(hub_name))
    return text, np.array([int(row["label"]) for row in rows], np.int64)


def read_reviews(hub_name: str, shared: Path) -> tuple[Text, NDArray[np.int64]]:
    from transformers import AutoTokenizer

    with (shared / "data" / "imdb" / "test.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    text = Text([row["text"] for row in rows], AutoTokenizer.from_pretrained(hub_name))
    return text, np.array([int(row["label"]) for row in rows], np.int64)


def tokenize(text: Text, names: list[str], length: int | None = None) -> Arrays:
    """Padded or cut to `length`, or padded to the longest sentence."""
    tokens = text.tokenizer(
        text.sentences,
        padding="max_length" if length else "longest",
        truncation=bool(length),
        max_length=length,
        return_token_type_ids=True,
    )
    return {name: np.array(tokens[name], np.int64) for name in names}


def load_sst2(hub_name: str, shared: Path, length: int | None = None) -> Source:
    from transformers import AutoModelForSequenceClassification

    text, labels = read_sentences(hub_name, shared)
    module = AutoModelForSequenceClassification.from_pretrained(hub_name)
    inputs = tokenize(text, ["input_ids", "attention_mask"], length)
    return Source(module, inputs, labels, {0: "batch", 1: "sequence"}, text)


def load_embedder(
    hub_name: str,
    shared: Path,
    read: Callable[[str, Path], tuple[Text, Any]] = read_sentences,
    length: int | None = None,
) -> Source:
    from embedders import NormalizedMean
    from transformers import AutoModel

    text, _ = read(hub_name, shared)
    encoder = AutoModel.from_pretrained(hub_name)
    names = ["input_ids", "attention_mask"]
    if hasattr(encoder.embeddings, "token_type_embeddings"):
        names.append("token_type_ids")
    axes = {0: "batch", 1: "sequence"}
    return Source(NormalizedMean(encoder), tokenize(text, names, length), None, axes, text)


def embedder(hub_name: str, reviews_cut_to: int | None = None, **options: Any) -> Model:
    read = read_reviews if reviews_cut_to else read_sentences
    load = partial(load_embedder, read=read, length=reviews_cut_to)
    return Model(hub_name, load, transformer=True, metric="cosine", **options)


MODELS = {
    "resnet18": Model("timm/resnet18.a1_in1k", load_timm, transformer=False),
    "resnet50": Model("timm/resnet50.a1_in1k", load_timm, transformer=False),
    "distilbert": Model(DISTILBERT, load_sst2, transformer=True, own_lengths=True),
    "distilbert_32": Model(DISTILBERT, partial(load_sst2, length=32), transformer=True),
    "distilbert_padded": Model(
        DISTILBERT, partial(load_sst2, length=128), transformer=True, batch=8, lossless=True
    ),
    "vit": Model("google/vit-base-patch16-224", load_vit, transformer=True, calibration_limit=100),
    "dinov2": Model(
        "facebook/dinov2-small",
        load_dinov2,
        transformer=True,
        metric="cosine",
        calibration_limit=100,
    ),
    "minilm": embedder("sentence-transformers/all-MiniLM-L12-v2", own_lengths=True),
    "minilm_24": embedder(MINILM, reviews_cut_to=24),
    # 256 tokens is the limit that the model states.
    "minilm_batches": embedder(MINILM, reviews_cut_to=256, batch=32, own_lengths=True),
    "bert_128": embedder(
        "google-bert/bert-base-uncased", reviews_cut_to=128, calibration_limit=100
    ),
    "mpnet": embedder("sentence-transformers/all-mpnet-base-v2", own_lengths=True),
}
