"""Tiny seeded models of the families that the engine takes, as their frameworks export them."""

import functools
import io
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers

from burnish._sources.table import open_source
from burnish._sources.torch.quiet import quietly

Arrays = dict[str, np.ndarray]

BLOCKS = 2
WORDS = 100
SIZES = {
    "hidden_size": 48,
    "intermediate_size": 72,
    "num_attention_heads": 3,
    "num_hidden_layers": BLOCKS,
}
TEXT = {**SIZES, "vocab_size": WORDS, "max_position_embeddings": 80}
IMAGES = {**SIZES, "image_size": 24, "patch_size": 4}
DISTILLED = {"dim": 48, "hidden_dim": 72, "n_heads": 3, "n_layers": BLOCKS, "vocab_size": WORDS}
T5 = {"d_model": 48, "d_kv": 8, "d_ff": 72, "num_layers": BLOCKS, "vocab_size": WORDS}
MODERN = {**TEXT, "local_attention": 8, "pad_token_id": 1}
MODERN |= {f"{role}_token_id": 2 for role in ("bos", "eos", "cls", "sep")}


def sentences(lengths: list[int], width: int) -> Arrays:
    """A sample's tokens depend only on its length."""
    ids = np.ones((len(lengths), width), np.int64)
    for row, length in zip(ids, lengths, strict=True):
        row[:length] = np.random.default_rng(length).integers(3, WORDS, length)
    return {"input_ids": ids, "attention_mask": (ids != 1).astype(np.int64)}


def tokens(lengths: list[int], width: int) -> Arrays:
    """Token 0 is padding."""
    call = sentences(lengths, width)
    return {"tokens": (call["input_ids"] * call["attention_mask"]).astype(np.int32)}


def normal(name: str, shape: tuple[int, ...], seeds: list[int], _width: int) -> Arrays:
    draws = [np.random.default_rng(seed).standard_normal(shape, np.float32) for seed in seeds]
    return {name: np.stack(draws)}


images = functools.partial(normal, "pixel_values", (3, 24, 24))
vectors = functools.partial(normal, "x", (20,))


class Text(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, pools: bool = False) -> None:
        super().__init__()
        self.model, self.pools = model, pools

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        result = self.model(input_ids=input_ids, attention_mask=attention_mask)[0]
        if not self.pools:
            return result
        weights = attention_mask.unsqueeze(-1).float()
        return (result * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


class Image(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=pixel_values)[0]


def seeded(module: torch.nn.Module) -> torch.nn.Module:
    """With the library's own first weights, attention is nearly uniform and no bias counts."""
    generator = torch.Generator().manual_seed(0)
    for weight in module.parameters():
        noise = torch.randn(weight.shape, generator=generator)
        is_vector = weight.ndim == 1
        weight.data = (weight == 1) + noise / 8 if is_vector else noise / weight[0].numel() ** 0.5
    return module.eval()


def pretrained_kind(name: str, **config: Any) -> torch.nn.Module:
    kind = getattr(transformers, name)
    return kind(kind.config_class(**config))


def text(name: str, pools: bool = False, **config: Any) -> Callable[[], torch.nn.Module]:
    return lambda: Text(pretrained_kind(name, **config), pools)


def image(name: str, **config: Any) -> Callable[[], torch.nn.Module]:
    return lambda: Image(pretrained_kind(name, **config))


def dense() -> torch.nn.Module:
    nn = torch.nn
    first = nn.Linear(20, 64), nn.ReLU(), nn.BatchNorm1d(64)
    second = nn.Linear(64, 33), nn.LayerNorm(33), nn.GELU()
    return nn.Sequential(*first, *second, nn.Linear(33, 5), nn.Softmax(-1))


def traced(make: Callable[[], torch.nn.Module], opset: int, call: Arrays) -> onnx.ModelProto:
    axes = {
        name: {0: "batch", 1: "tokens"} if array.dtype == np.int64 else {0: "batch"}
        for name, array in call.items()
    }
    file = io.BytesIO()
    with quietly():
        torch.onnx.export(
            seeded(make()),
            tuple(map(torch.from_numpy, call.values())),
            file,
            input_names=list(call),
            dynamic_axes=axes,
            opset_version=opset,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def imported(model: Any, params: Any, call: dict[str, Any]) -> onnx.ModelProto:
    """The first export that `burnish.optimize` tries."""
    axes = {name: [1] for name in call}
    with (
        open_source(model, [call], params, axes) as (source, spooled),
        tempfile.TemporaryDirectory() as folder,
    ):
        return onnx.load(source.bind(spooled.samples).exporters[0].write(Path(folder)).model)


def exported(make: Callable[[], torch.nn.Module], call: Arrays) -> onnx.ModelProto:
    return imported(seeded(make()), None, {n: torch.from_numpy(a) for n, a in call.items()})


def flax_encoder(call: Arrays) -> onnx.ModelProto:
    from tests.support.flax_models import Encoder, seeded_variables

    module = Encoder(WORDS, 80, 48, BLOCKS, 3, 4)
    return imported(module, seeded_variables(module, call["tokens"]), call)


@dataclass(frozen=True)
class Case:
    export: Callable[[Arrays], onnx.ModelProto]
    batch: Callable[[list[int], int], Arrays] = sentences
    """Of the samples' lengths, which are also their seeds, and the length with padding."""
    attentions: int = BLOCKS
    gelus: int = BLOCKS
    skips_padding: bool = True


def by_trace(make: Callable[[], torch.nn.Module], opset: int, **facts: Any) -> Case:
    return Case(functools.partial(traced, make, opset), **facts)


def by_export(make: Callable[[], torch.nn.Module], **facts: Any) -> Case:
    return Case(functools.partial(exported, make), **facts)


PICTURES = {"batch": images, "skips_padding": False}
EAGER = {"attn_implementation": "eager"}
CASES = {
    "bert": by_trace(text("BertForSequenceClassification", **TEXT), 20),
    "bert at opset 11": by_trace(text("BertModel", pools=True, **TEXT, **EAGER), 11),
    "distilbert": by_trace(text("DistilBertForSequenceClassification", **DISTILLED), 14),
    "roberta": by_trace(text("RobertaForSequenceClassification", **TEXT), 17),
    "mpnet": by_trace(text("MPNetModel", pools=True, **TEXT), 14),
    "vit": by_trace(image("ViTForImageClassification", **IMAGES), 17, **PICTURES),
    "dinov2": by_trace(image("Dinov2ForImageClassification", **IMAGES), 17, **PICTURES),
    "t5": by_export(text("T5EncoderModel", **T5), gelus=0, skips_padding=False),
    "gated t5": by_trace(
        text("T5EncoderModel", pools=True, **T5, feed_forward_proj="gated-gelu"), 17
    ),
    "modernbert": by_export(text("ModernBertModel", pools=True, **MODERN)),
    "traced modernbert": by_trace(
        text("ModernBertForSequenceClassification", **MODERN), 17, gelus=BLOCKS + 1
    ),
    "roformer": by_trace(text("RoFormerModel", pools=True, **TEXT), 17),
    "flax": Case(flax_encoder, tokens),
    "dense": by_trace(dense, 13, batch=vectors, attentions=0, gelus=1, skips_padding=False),
}
