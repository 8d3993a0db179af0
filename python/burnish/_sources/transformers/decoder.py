"""The source itself, a token at a time."""

import numpy as np
import torch

from burnish._base.arrays import Array, Arrays
from burnish._sources.failures import as_runtime_failure
from burnish._sources.torch.flat import true_float32
from burnish._sources.torch.quiet import quietly
from burnish._sources.transformers.graphs import Graphs, Tensor


class SourceDecoder:
    """The twin of the core's Decoder."""

    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._given: list[Tensor] = []  # any mask, and any encoder's outputs
        self._past: list[Tensor] = []

    def _step(self, tokens: Tensor) -> Array:
        logits, *self._past = self._graphs.step(tokens, *self._given, *self._past)
        return np.ascontiguousarray(logits.numpy())

    def begin(self, prompts: Arrays) -> Array:
        tensors = {name: torch.tensor(array) for name, array in prompts.items()}
        self._given = [tensors["attention_mask"]] if self._graphs.step.masks else []
        self._past = []
        with as_runtime_failure(), quietly(), true_float32():
            encoder, windows = self._graphs.encoder, self._graphs.windows
            if encoder and windows:
                features = tensors["input_features"]
                self._given += encoder.keys_and_values(len(features), windows(features))
            elif encoder:
                self._given += encoder(*(tensors[name] for name in encoder.names))
            return self._step(tensors["decoder_input_ids" if encoder else "input_ids"])

    def advance(self, parents: list[int], tokens: list[int]) -> Array:
        with as_runtime_failure(), quietly(), true_float32():
            if parents != list(range(len(self._past[0]))):
                self._given = [tensor[parents] for tensor in self._given]
                self._past = [tensor[parents] for tensor in self._past]
            if not self._graphs.encoder:
                self._given = [torch.nn.functional.pad(self._given[0], (0, 1), value=1)]
            return self._step(torch.tensor(tokens)[:, None])
