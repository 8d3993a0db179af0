"""The classifiers on which the gate's promise is tested. Each comes with samples it never saw."""

import re
from pathlib import Path

import numpy as np
import torch

from benchmarks.models import networks
from benchmarks.models.data import REVIEWS, SENTENCES, read_texts, shuffled_digits
from benchmarks.models.pretrained import MINILM, Source, tokenize

TRAINING_DIGITS = 4000
# The share of each digit that a family keeps.
ALL_DIGITS = (1,) * 10
RARE_DIGITS = (1, 1, 1, 1, 1, 1, 0.4, 0.3, 0.2, 0.15)
ENCODER_LAYERS, TOKENS = 2, 32


def train(training: Source, epochs: int, batch: int, rate: float) -> None:
    inputs = [torch.from_numpy(array) for array in training.inputs.values()]
    labels = torch.from_numpy(training.labels)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(labels)).split(batch)]
    optimizer = torch.optim.AdamW(training.module.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        logits = training.module(*(array[rows] for array in inputs))
        torch.nn.functional.cross_entropy(logits, labels[rows]).backward()
        optimizer.step()
        schedule.step()


def with_digits(
    network: torch.nn.Module, shared: Path, shape: tuple[int, ...], shares: tuple[float, ...]
) -> list[Source]:
    """For training, and for the trials."""
    random = np.random.default_rng(0)
    digits, parts = shuffled_digits(shared, random), []
    for part in (digits[:TRAINING_DIGITS], digits[TRAINING_DIGITS:]):
        kept = part[random.random(len(part)) < np.array(shares)[part.labels]]
        inputs = {"input": kept.images.reshape(-1, *shape)}
        parts.append(Source(network, inputs, kept.labels.astype(np.int64)))
    return parts


def dense(shared: Path, shares: tuple[float, ...] = ALL_DIGITS) -> Source:
    """Wide and briefly trained, so that much of it can be pruned, and many answers are close."""
    training, unseen = with_digits(networks.digit_dense(), shared, (784,), shares)
    train(training, epochs=1, batch=128, rate=0.002)
    return unseen


def rare(shared: Path) -> Source:
    return dense(shared, RARE_DIGITS)


def cnn(shared: Path) -> Source:
    training, unseen = with_digits(networks.digit_cnn(), shared, (1, 28, 28), ALL_DIGITS)
    train(training, epochs=3, batch=50, rate=0.01)
    return unseen


def text(shared: Path) -> Source:
    """An encoder's first layers, tuned on the sentences of IMDB's reviews and tried on SST-2's."""
    network = networks.TextClassifier(MINILM, ENCODER_LAYERS)
    reviews, labels = read_texts(shared, REVIEWS)
    parts = [re.split(r"[.!?] ", review) for review in reviews]
    inputs, _ = tokenize(MINILM, [sentence for part in parts for sentence in part], TOKENS)
    labels = np.repeat(labels, [len(part) for part in parts])
    train(Source(network, inputs, labels), epochs=1, batch=32, rate=2e-4)
    sentences, labels = read_texts(shared, SENTENCES, "sst2/train.tsv")
    return Source(network, tokenize(MINILM, sentences, TOKENS)[0], labels)
