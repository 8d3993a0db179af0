"""The pretrained models, each with its samples and how it is measured.

The frameworks are imported inside the functions, so a run that reuses its exports needs none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.scoring import Labels
from benchmarks.harness.timing import Arrays
from benchmarks.models.data import REVIEWS, SENTENCES, read_photos, read_texts

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOKEN_INPUTS = ["input_ids", "attention_mask"]


@dataclass(frozen=True)
class Text:
    sentences: list[str]
    tokenizer: Any


@dataclass(frozen=True)
class Source:
    """A PyTorch model, and its inputs in call order. Text has a dynamic sequence."""

    module: Any
    inputs: Arrays
    labels: Labels | None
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
    # The most of the calibration set that the peers get.
    calibration_limit: int | None = None


def load_timm(hub_name: str, shared: Path) -> Source:
    import timm

    module = timm.create_model(f"hf-hub:{hub_name}", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    pixels, labels = read_photos(shared, transform)
    return Source(module, {"x": pixels}, labels)


def load_unet(_: str, shared: Path) -> Source:
    """Its weights are random, so only its speed means anything."""
    import torch

    from benchmarks.models.networks import UNet

    torch.manual_seed(0)
    module = UNet(width=16, classes=2)
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    pixels, _labels = read_photos(
        shared, lambda image: np.asarray(image.resize((512, 512))).transpose(2, 0, 1) / 255, 10
    )
    return Source(module, {"x": pixels}, None)


def processed_photos(hub_name: str, shared: Path) -> tuple[Arrays, Labels]:
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(hub_name)
    pixels, labels = read_photos(shared, lambda image: processor(image)["pixel_values"][0])
    return {"pixel_values": pixels}, labels


def load_vit(hub_name: str, shared: Path) -> Source:
    from transformers import AutoModelForImageClassification

    module = AutoModelForImageClassification.from_pretrained(hub_name)
    return Source(module, *processed_photos(hub_name, shared))


def load_dinov2(hub_name: str, shared: Path) -> Source:
    from benchmarks.models.networks import ClassToken

    return Source(ClassToken(hub_name), processed_photos(hub_name, shared)[0], None)


def tokenize(
    hub_name: str, texts: list[str], length: int | None, names: list[str] = TOKEN_INPUTS
) -> tuple[Arrays, Text]:
    """Padded or cut to `length`, or padded to the longest text."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(hub_name)
    tokens = tokenizer(
        texts,
        padding="max_length" if length else "longest",
        truncation=bool(length),
        max_length=length,
        return_token_type_ids=True,
    )
    return {name: np.array(tokens[name], np.int64) for name in names}, Text(texts, tokenizer)


def load_sst2(hub_name: str, shared: Path, length: int | None = None) -> Source:
    from transformers import AutoModelForSequenceClassification

    sentences, labels = read_texts(shared, SENTENCES)
    module = AutoModelForSequenceClassification.from_pretrained(hub_name)
    inputs, text = tokenize(hub_name, sentences, length)
    return Source(module, inputs, labels, text)


def load_embedder(hub_name: str, shared: Path, reviews_cut_to: int | None) -> Source:
    from benchmarks.models.networks import NormalizedMean

    texts, _ = read_texts(shared, REVIEWS if reviews_cut_to else SENTENCES)
    module = NormalizedMean(hub_name)
    has_types = hasattr(module.encoder.embeddings, "token_type_embeddings")
    names = [*TOKEN_INPUTS, "token_type_ids"] if has_types else TOKEN_INPUTS
    inputs, text = tokenize(hub_name, texts, reviews_cut_to, names)
    return Source(module, inputs, None, text)


def embedder(hub_name: str, reviews_cut_to: int | None = None, **options: Any) -> Model:
    load = partial(load_embedder, reviews_cut_to=reviews_cut_to)
    return Model(hub_name, load, transformer=True, metric="cosine", **options)


MODELS = {
    "resnet18": Model("timm/resnet18.a1_in1k", load_timm, transformer=False),
    "resnet50": Model("timm/resnet50.a1_in1k", load_timm, transformer=False),
    "resnet50_batches": Model("timm/resnet50.a1_in1k", load_timm, transformer=False, batch=8),
    "mobilenetv3": Model("timm/mobilenetv3_large_100.ra_in1k", load_timm, transformer=False),
    "convnext": Model(
        "timm/convnext_tiny.fb_in1k", load_timm, transformer=False, calibration_limit=100
    ),
    "unet": Model("a U-Net with random weights", load_unet, transformer=False, metric="cosine"),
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
