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
from burnish._sources.transformers.windows import EncodedWindows

Tensor = torch.Tensor


def positions_for(module: Any, mask: Tensor, known: Any = 0) -> dict[str, Any]:
    """As `generate` counts them: padding takes no position."""
    if "position_ids" not in inspect.signature(module.forward).parameters:
        return {}
    return {"position_ids": (mask.cumsum(-1) - 1).clamp(min=0)[:, known:]}


def _cache_of(tensors: Sequence[Tensor]) -> Any:
    cache: Any = DynamicCache()
    for layer in range(len(tensors) // 2):
        keys, values = tensors[2 * layer : 2 * layer + 2]
        if torch.compiler.is_exporting():
            cache.update(keys, values, layer)
            continue
        # An update would copy them, in every step.
        cache.update(keys[:, :, :0], values[:, :, :0], layer)
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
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


def window_of(model: Any) -> tuple[int, int] | None:
    """The bands and the frames of a model that reads sound. Two frames make a position."""
    if model.main_input_name == "input_ids":
        return None
    return model.config.num_mel_bins, 2 * model.config.max_source_positions


class Encoder(_Part):
    """Gives the keys and values that each layer of the decoder attends to."""

    def __init__(self, model: Any, names: Sequence[str]) -> None:
        super().__init__(model)
        self.names = names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.keys_and_values(inputs[0].shape[0], dict(zip(self.names, inputs, strict=True)))

    def keys_and_values(self, rows: int, inputs: dict[str, Any]) -> tuple[Tensor, ...]:
        cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        self.logits(cache, **inputs, decoder_input_ids=torch.zeros(rows, 1).long())
        return tuple(_tensors_of(cache.cross_attention_cache))


class Step(_Part):
    """From new tokens, any mask, any encoder's outputs and the cache: logits and the new cache."""

    def __init__(self, model: Any, cross: int = 0, width: int = 0) -> None:
        super().__init__(model)
        self.masks = window_of(model) is None
        self.cross = cross
        self.width = width

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        tokens, *cached = inputs
        masks = {"attention_mask": cached.pop(0)} if self.masks else {}
        past = _cache_of(cached[self.cross :])
        if not self.cross:
            positions = positions_for(self.model, inputs[1], cached[0].shape[2] if cached else 0)
            logits = self.logits(past, input_ids=tokens, **masks, **positions)
            return logits, *_tensors_of(past)
        # With the keys and values at hand, only the shape of the encoder's states is read.
        encoded = inputs[1].shape if self.masks else cached[0].shape[::2]
        states: Any = torch.zeros(self.width).expand(*encoded, -1)
        logits = self.logits(
            EncoderDecoderCache(past, _cache_of(cached[: self.cross])),
            decoder_input_ids=tokens,
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
            **masks,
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
    # A window of sound has one length, and so has all that comes of it.
    fixed = ("input_features", "cross.") if window_of(part.model) else ()
    shapes = tuple(
        {0: dynamic} if name.startswith(fixed) else {0: dynamic, tensor.ndim // 2: dynamic}
        for name, tensor in inputs.items()
    )
    exported = torch.export.export(part, tuple(inputs.values()), dynamic_shapes=(shapes,))
    write_program(exported, path, list(inputs), outputs)
    return path


class Graphs:
    """Raises what the model raises if it cannot take one step at a time."""

    def __init__(self, model: Any) -> None:
        self._model = model
        # No two sizes are alike, or the exporter would take them for one.
        self._prompt = {name: torch.ones(2, 7).long() for name in ("input_ids", "attention_mask")}
        if window := window_of(model):
            self._prompt = {"input_features": torch.zeros(2, *window)}
        self._mask = {name: own for name, own in self._prompt.items() if name == "attention_mask"}
        encodes = model.config.is_encoder_decoder
        self.encoder = Encoder(model, list(self._prompt)) if encodes else None
        self.windows = EncodedWindows(model) if window else None
        self.step = Step(model)
        with quietly(), true_float32():
            cross = self.encoder(*self._prompt.values()) if self.encoder else ()
            if self.encoder:
                width = model.get_encoder()(**self._prompt)[0].shape[-1]
                self.step = Step(model, len(cross), width)
            known = torch.ones(2, 4).long()
            mask = self._mask.values() if self.encoder else [known]
            logits, *past = self.step(known, *mask, *cross)
        self.words: int = logits.shape[-1]
        self._cross = {f"cross.{i}": tensor.contiguous() for i, tensor in enumerate(cross)}
        self._past = {f"past.{i}": tensor.contiguous() for i, tensor in enumerate(past)}

    def write(self, folder: Path) -> Export:
        inputs = {
            "decoder_input_ids" if self.encoder else "input_ids": torch.ones(2, 3).long(),
            **self._mask,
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
