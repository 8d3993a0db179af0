"""Which library opens a hub model or a model folder. Without one, its ONNX file is the model."""

import importlib.util
import posixpath
import re
from pathlib import Path

from burnish._base.framework import FoundModel
from burnish._hub.config import default_metric
from burnish._hub.models import open_file, open_onnx
from burnish._hub.sentences import sentences_of
from burnish._hub.stores import Store, store_of

_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def _library(store: Store) -> tuple[str, str] | None:
    """The library that saved the model, and the folder of its weights."""
    config = store.settings("config.json")
    # A sentence model's config.json often names the class of its ancestor.
    if sentences := sentences_of(store):
        first = sentences.steps[0]
        is_known = first.kind.endswith("Transformer")
        return ("sentence_transformers", first.folder) if is_known else None
    # transformers' wrapper of a timm model saves what timm needs only if it began from timm's.
    if "architecture" in config and (config.get("pretrained_cfg") or "model_type" not in config):
        return "timm", ""
    is_language_model = re.search(r"For(Causal|Masked)LM", str(config.get("architectures")))
    if is_language_model or default_metric(config) == "cosine":
        store.require_known(["modules.json"])
    return ("transformers", "") if "model_type" in config else None


def _has_weights(store: Store, folder: str) -> bool:
    return any(store.fetch(posixpath.join(folder, file)) for file in _WEIGHTS)


def open_pytorch(store: Store, scratch: Path) -> FoundModel | None:
    """None if the model has no such weights, or their library is not installed."""
    saved = _library(store) if importlib.util.find_spec("torch") else None
    if not saved or not importlib.util.find_spec(saved[0]) or not _has_weights(store, saved[1]):
        return None
    from burnish._sources.pretrained import libraries

    return libraries.open_model(store, *saved, scratch)


def open_model(name: str, scratch: Path) -> FoundModel:
    """The whole model that a hub name or a folder stands for, or the file that is named."""
    store, file = store_of(name)
    if file:
        return open_file(store, file)
    return open_pytorch(store, scratch) or open_onnx(store, scratch)
