"""The source itself, a token at a time."""

import numpy as np
import torch

from burnish._base.arrays import Array, Arrays
from burnish._sources.failures import as_runtime_failure
from burnish._sources.torch.flat import true_float32
from burnish._sources.torch.quiet import quietly
from burnish._sources.transformers.graphs import Graphs, Tensor


class SourceDecoder:
    """The twin of the engine's Decoder."""

    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._mask = torch.ones(0, 0)
        self._cross: list[Tensor] = []
        self._past: list[Tensor] = []

    def _step(self, tokens: Tensor) -> Array:
        logits, *self._past = self._graphs.step(tokens, self._mask, *self._cross, *self._past)
        return np.ascontiguousarray(logits.numpy())

    def begin(self, prompts: Arrays) -> Array:
        tensors = {name: torch.tensor(array) for name, array in prompts.items()}
        tokens, self._mask, self._past = tensors["input_ids"], tensors["attention_mask"], []
        with as_runtime_failure(), quietly(), true_float32():
            if encoder := self._graphs.encoder:
                self._cross = list(encoder(tokens, self._mask))
            return self._step(tensors.get("decoder_input_ids", tokens))

    def advance(self, parents: list[int], tokens: list[int]) -> Array:
        with as_runtime_failure(), quietly(), true_float32():
            if parents != list(range(len(self._mask))):
                self._mask = self._mask[parents]
                self._cross = [tensor[parents] for tensor in self._cross]
                self._past = [tensor[parents] for tensor in self._past]
            if not self._graphs.encoder:
                self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
            return self._step(torch.tensor(tokens)[:, None])
