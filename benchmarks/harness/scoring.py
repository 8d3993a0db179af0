"""Scores of a model against its source. It shares no code with the gate that it checks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float64]
Labels = NDArray[np.int64]

TEMPERATURE_RANGE = (0.05, 20.0)


@dataclass(frozen=True)
class Estimate:
    value: float
    standard_error: float

    def __str__(self) -> str:
        """In points."""
        digits = 3 if 0 < self.standard_error < 1e-4 else 2
        return f"{100 * self.value:.{digits}f} ± {100 * self.standard_error:.{digits}f}"


@dataclass(frozen=True)
class Score:
    accuracy: Estimate
    labelled_drop: Estimate
    expected_drop: Estimate
    changed_answers: int

    @property
    def drop(self) -> Estimate:
        return self.expected_drop

    def cells(self) -> dict[str, object]:
        return {
            "Top-1, %": self.accuracy,
            "Labelled drop": self.labelled_drop,
            "Expected drop": self.expected_drop,
            "Changed answers": self.changed_answers,
        }


@dataclass(frozen=True)
class EmbeddingScore:
    """Of one minus each sample's cosine."""

    drop: Estimate
    worst_drop: float

    def cells(self) -> dict[str, object]:
        return {"Cosine drop": self.drop, "Worst sample's": 100 * self.worst_drop}


def estimate(values: NDArray[Any]) -> Estimate:
    return Estimate(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values)))


def softmax(logits: Logits) -> Logits:
    weights: Logits = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def fit_temperature(logits: Logits, labels: Labels) -> float:
    """The temperature under which the labels are most likely.

    There the logit that the probabilities expect equals the labels' logit, on average. The former
    falls as the temperature rises, so bisection finds it.
    """
    labelled = logits[np.arange(len(labels)), labels].mean()
    low, high = TEMPERATURE_RANGE
    while high / low > 1 + 1e-6:
        middle = math.sqrt(low * high)
        if (softmax(logits / middle) * logits).sum(axis=1).mean() > labelled:
            low = middle
        else:
            high = middle
    return low


def expected_drop(source: Logits, candidate: Logits, temperature: float) -> Estimate:
    """The mean of p[source's answer] - p[candidate's answer], p being the source's."""
    p = softmax(source / temperature)
    return estimate(p.max(axis=1) - p[np.arange(len(p)), candidate.argmax(axis=1)])


def score(source: Logits, candidate: Logits, labels: Labels, temperature: float) -> Score:
    before, after = source.argmax(axis=1), candidate.argmax(axis=1)
    return Score(
        accuracy=estimate(after == labels),
        labelled_drop=estimate((before == labels).astype(float) - (after == labels)),
        expected_drop=expected_drop(source, candidate, temperature),
        changed_answers=int((before != after).sum()),
    )


def score_embeddings(source: NDArray[np.float64], candidate: NDArray[np.float64]) -> EmbeddingScore:
    lengths = np.linalg.norm(source, axis=1) * np.linalg.norm(candidate, axis=1)
    drops = np.maximum(1 - (source * candidate).sum(axis=1) / lengths, 0)
    return EmbeddingScore(estimate(drops), float(drops.max()))
