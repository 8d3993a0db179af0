"""The classifiers on which the gate's promise is tested. Each is trained here, on other samples."""

import csv
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from exports import write_graph
from models import Arrays, Source
from numpy.typing import NDArray
from places import REPOSITORY
from scoring import Labels

sys.path.append(str(REPOSITORY / "examples" / "mnist"))

from digits import BadInput, read_part

TRAINING_DIGITS = 4000
# The share of each digit that the family with rare classes keeps.
RARE_SHARES = np.array([1, 1, 1, 1, 1, 1, 0.4, 0.3, 0.2, 0.15])
ENCODER, ENCODER_LAYERS, TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 2, 32


@dataclass(frozen=True)
class Pool:
    """Samples that the model was not trained on."""

    inputs: Arrays
    labels: Labels


@dataclass(frozen=True)
class Family:
    # Trains the model, writes its ONNX file, and returns the pool.
    make: Callable[[Path, Path], Pool]
    given: int


def train(network: Any, training: Pool, epochs: int, batch: int, rate: float) -> None:
    import torch

    inputs = [torch.from_numpy(array) for array in training.inputs.values()]
    labels = torch.from_numpy(training.labels)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(labels)).split(batch)]
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        logits = network(*(array[rows] for array in inputs))
        torch.nn.functional.cross_entropy(logits, labels[rows]).backward()
        optimizer.step()
        schedule.step()


def digit_pools(shared: Path, shape: tuple[int, ...], shares: NDArray[Any]) -> tuple[Pool, Pool]:
    """For training, and for the trials. Shuffled, because the file's halves differ in writers."""
    folder = shared / "data" / "mnist"
    digits = read_part(folder, "t10k")
    if digits is None:
        raise BadInput(f"{folder} lacks MNIST's test digits.\nGive --shared.")
    random = np.random.default_rng(0)
    images, labels = digits.images.reshape(-1, *shape), digits.labels.astype(np.int64)
    parts = np.split(random.permutation(len(labels)), [TRAINING_DIGITS])
    kept = [rows[random.random(len(rows)) < shares[labels[rows]]] for rows in parts]
    training, pool = (Pool({"input": images[rows]}, labels[rows]) for rows in kept)
    return training, pool


def dense(shared: Path, target: Path, shares: NDArray[Any]) -> Pool:
    """Wide and briefly trained, so that much of it can be pruned, and many answers are close."""
    from torch import nn

    training, pool = digit_pools(shared, (784,), shares)
    layers = [nn.Linear(784, 1536), nn.ReLU(), nn.Linear(1536, 1024), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Linear(1024, 10))
    train(network, training, epochs=1, batch=128, rate=0.002)
    write_graph(Source(network, pool.inputs, None, {0: "batch"}), "logits", target)
    return pool


def convolutional(shared: Path, target: Path) -> Pool:
    from torch import nn

    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]

    training, pool = digit_pools(shared, (1, 28, 28), np.ones(10))
    network = nn.Sequential(
        *(*block(1, 32), nn.MaxPool2d(2)),
        *(*block(32, 64), nn.MaxPool2d(2)),
        *block(64, 64),
        *block(64, 64),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )
    train(network, training, epochs=3, batch=50, rate=0.01)
    write_graph(Source(network, pool.inputs, None, {0: "batch"}), "logits", target)
    return pool


def read_rows(path: Path, **dialect: Any) -> list[tuple[str, int]]:
    with path.open(encoding="utf-8", newline="") as file:
        return [(text, int(label)) for text, label in list(csv.reader(file, **dialect))[1:]]


def text(shared: Path, target: Path) -> Pool:
    """An encoder's first layers, tuned on the sentences of IMDB's reviews and tried on SST-2's."""
    import torch
    import transformers

    class Classifier(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = transformers.AutoModel.from_pretrained(ENCODER)
            del self.encoder.encoder.layer[ENCODER_LAYERS:]
            self.encoder.embeddings.requires_grad_(False)
            self.head = torch.nn.Linear(self.encoder.config.hidden_size, 2)

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            states = self.encoder(input_ids, attention_mask).last_hidden_state
            weights = attention_mask.unsqueeze(-1).to(states.dtype)
            return self.head((states * weights).sum(1) / weights.sum(1))

    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)

    def pool_of(rows: list[tuple[str, int]]) -> Pool:
        sentences, labels = zip(*rows, strict=True)
        tokens = tokenizer(
            list(sentences), padding="max_length", truncation=True, max_length=TOKENS
        )
        inputs = {name: np.array(tokens[name]) for name in ("input_ids", "attention_mask")}
        return Pool(inputs, np.array(labels))

    reviews = read_rows(shared / "data" / "imdb" / "test.csv")
    sentences = [(part, label) for review, label in reviews for part in re.split(r"[.!?] ", review)]
    network = Classifier()
    train(network, pool_of(sentences), epochs=1, batch=32, rate=2e-4)
    files = [shared / "data" / "sst2" / name for name in ("dev.tsv", "train.tsv")]
    tabs = {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
    pool = pool_of([row for file in files for row in read_rows(file, **tabs)])
    write_graph(Source(network, pool.inputs, None, {0: "batch"}), "logits", target)
    return pool


FAMILIES = {
    "dense": Family(partial(dense, shares=np.ones(10)), given=1000),
    "cnn": Family(convolutional, given=1000),
    "text": Family(text, given=800),
    "rare": Family(partial(dense, shares=RARE_SHARES), given=1000),
}
