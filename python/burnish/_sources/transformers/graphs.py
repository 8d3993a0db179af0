"""A model's encoder and its step as functions of tensors, and their export."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from burnish._base.framework import Export
from burnish._errors import Unsupported
from burnish._sources.torch.export import exporting, write_program
from burnish._sources.torch.flat import true_float32
from burnish._sources.torch.quiet import quietly

Tensor = torch.Tensor


def positions_for(module: Any, mask: Tensor, known: Any = 0) -> dict[str, Any]:
    """As `generate` counts them: padding takes no position."""
    if "position_ids" not in inspect.signature(module.forward).parameters:
        return {}
    return {"position_ids": (mask.cumsum(-1) - 1).clamp(min=0)[:, known:]}


def _cache_of(tensors: Sequence[Tensor]) -> Any:
    cache = DynamicCache()
    for layer in range(len(tensors) // 2):
        cache.update(tensors[2 * layer], tensors[2 * layer + 1], layer)
    return cache


def _tensors_of(cache: Any) -> list[Tensor]:
    tensors = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
    if not tensors or any(tensor.ndim != 4 for tensor in tensors):
        raise Unsupported("its cache is not one of keys and values.")
    return tensors


class _Part(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.training = False
        self.model = model
        self.takes = inspect.signature(model.forward).parameters

    def logits(self, cache: Any, **inputs: Any) -> Tensor:
        inputs["cache" if "cache" in self.takes else "past_key_values"] = cache
        if "logits_to_keep" in self.takes:
            inputs["logits_to_keep"] = 1
        logits: Tensor = self.model(**inputs, use_cache=True).logits[:, -1]
        return logits


class Encoder(_Part):
    """Gives the keys and values that each layer of the decoder attends to."""

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        self.logits(cache, input_ids=tokens, attention_mask=mask, decoder_input_ids=tokens[:, :1])
        return tuple(_tensors_of(cache.cross_attention_cache))


class Step(_Part):
    """From new tokens, the mask, any encoder's outputs and the cache: logits and the new cache."""

    def __init__(self, model: Any, cross: int = 0, width: int = 0) -> None:
        super().__init__(model)
        self.cross = cross
        self.width = width

    def forward(self, tokens: Tensor, mask: Tensor, *cached: Tensor) -> tuple[Tensor, ...]:
        past = _cache_of(cached[self.cross :])
        if not self.cross:
            positions = positions_for(self.model, mask, cached[0].shape[2] if cached else 0)
            logits = self.logits(past, input_ids=tokens, attention_mask=mask, **positions)
            return logits, *_tensors_of(past)
        # With the keys and values at hand, only the shape of the encoder's states is read.
        states: Any = torch.zeros(self.width).expand(*mask.shape, -1)
        logits = self.logits(
            EncoderDecoderCache(past, _cache_of(cached[: self.cross])),
            decoder_input_ids=tokens,
            attention_mask=mask,
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
        )
        return logits, *_tensors_of(past)


@contextlib.contextmanager
def _plain_attention(model: Any) -> Iterator[None]:
    """The fused one exports with guards that cost time in every step."""
    usual = model.config._attn_implementation
    model.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.set_attn_implementation(usual)


def _write(part: _Part, inputs: dict[str, Tensor], outputs: list[str], path: Path) -> Path:
    dynamic = torch.export.Dim.DYNAMIC
    tokens, mask, *cached = ({0: dynamic, t.ndim // 2: dynamic} for t in inputs.values())
    shapes = (tokens, mask, tuple(cached)) if cached else (tokens, mask)
    exported = torch.export.export(part, tuple(inputs.values()), dynamic_shapes=shapes)
    write_program(exported, path, list(inputs), outputs)
    return path


class Graphs:
    """Raises what the model raises if it cannot take one step at a time."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.encoder = Encoder(model) if model.config.is_encoder_decoder else None
        self.step = Step(model)
        # No two sizes are alike, or the exporter would take them for one.
        self._prompt = {name: torch.ones(2, 7).long() for name in ("input_ids", "attention_mask")}
        with quietly(), true_float32():
            cross = self.encoder(*self._prompt.values()) if self.encoder else ()
            if self.encoder:
                width = model.get_encoder()(**self._prompt)[0].shape[-1]
                self.step = Step(model, len(cross), width)
            known = torch.ones(2, 4).long()
            mask = self._prompt["attention_mask"] if self.encoder else known
            logits, *past = self.step(known, mask, *cross)
        self.words: int = logits.shape[-1]
        self._cross = {f"cross.{i}": tensor.contiguous() for i, tensor in enumerate(cross)}
        self._past = {f"past.{i}": tensor.contiguous() for i, tensor in enumerate(past)}

    def write(self, folder: Path) -> Export:
        inputs = {
            "decoder_input_ids" if self.encoder else "input_ids": torch.ones(2, 3).long(),
            "attention_mask": self._prompt["attention_mask"],
            **self._cross,
            **self._past,
        }
        outputs = ["logits", *(name.replace("past", "present") for name in self._past)]
        with exporting(), _plain_attention(self._model):
            step = _write(self.step, inputs, outputs, folder / "step.onnx")
            if self.encoder is None:
                return Export(step, [])
            path = folder / "encoder.onnx"
            return Export(step, [], _write(self.encoder, self._prompt, list(self._cross), path))
