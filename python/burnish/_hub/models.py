"""Which of a store's files are the model, and which library opens them."""

import contextlib
import importlib.util
import posixpath
import re
from pathlib import Path

from burnish import _onnx
from burnish._errors import Error, InputError, Unsupported
from burnish._hub.config import default_metric, read_config
from burnish._hub.pooling import with_pooling
from burnish._hub.sentences import sentences_of
from burnish._hub.side_files import GROUPS, side_files_of
from burnish._hub.stores import Folder, HubModel, Store, stays_inside, store_of

_USUAL_FILES = ("onnx/model.onnx", "model.onnx")
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_OTHER_FILES = (
    *("model*.safetensors*", "pytorch_model*.bin*", "*.spm", "modules.json"),
    *("generation_config.json", "adapter_config.json"),
)
_NARROWED = re.compile(r"quant|int[48]|fp16|bf16|bnb4|[_-]q[48]", re.IGNORECASE)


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


def open_pytorch(store: Store, scratch: Path) -> HubModel | None:
    """None if the model has no such weights, or their library is not installed."""
    saved = _library(store) if importlib.util.find_spec("torch") else None
    if not saved or not importlib.util.find_spec(saved[0]) or not _has_weights(store, saved[1]):
        return None
    from burnish._sources.torch import hub

    return hub.open_model(store, *saved, scratch)


def _no_model(store: Store) -> Error:
    if store.fetch("adapter_config.json"):
        return Unsupported(
            f"{store.name} is an adapter, without the model that it adapts.\n"
            "Save the result of merge_and_unload(), and give that folder."
        )
    return Unsupported(
        f"no ONNX file was found in '{store.name.removeprefix('hf:')}'.\nIts PyTorch model needs "
        "config.json, model.safetensors or pytorch_model.bin, and `pip install 'burnish[hub]'`; "
        f"or name a file as {store.name_of('PATH.onnx')}."
    )


def _choose(store: Store) -> str:
    """The float ONNX model."""
    if usual := next(filter(store.fetch, _USUAL_FILES), None):
        return usual
    files = store.onnx_files()
    floats = [file for file in files if not _NARROWED.search(file)]
    if len(floats) == 1:
        return floats[0]
    if not files:
        raise _no_model(store)
    choices = floats or files
    raise InputError(
        f"{store.name} has no single float ONNX model; it has {', '.join(choices[:8])}.\n"
        f"Name one, as in {store.name_of(choices[0])}."
    )


def _open_onnx(store: Store, file: str) -> tuple[Path, dict[str, Path], str]:
    """The file, its side files and its default metric."""
    model = store.require(file)
    folder = posixpath.dirname(file)
    # The engine refuses a location that leaves the model's folder.
    for location in filter(stays_inside, _onnx.external_files(model)):
        store.require(posixpath.normpath(posixpath.join(folder, location)))
    side_files = side_files_of(store, folder, GROUPS, certain=True)
    return model, side_files, default_metric(read_config(side_files, "config.json"))


def files_in(folder: Path) -> set[Path]:
    """What opening a model folder may read. It may also hold a user's code and samples."""
    store = Folder(str(folder))
    sentences = sentences_of(store)
    places = {"", *(step.folder for step in (sentences.steps if sentences else []))}
    names = [*_OTHER_FILES, *(name for group in GROUPS for name in group)]
    files = {path for place in places for name in names for path in (folder / place).glob(name)}
    with contextlib.suppress(Error):
        model, side_files, _ = _open_onnx(store, _choose(store))
        inside = filter(stays_inside, _onnx.external_files(model))
        files |= {model, *side_files.values(), *(model.parent / name for name in inside)}
    return set(filter(Path.is_file, files))


def download(name: str) -> HubModel:
    """The ONNX file that "hf:`name`" stands for, as it is."""
    store, file = store_of(f"hf:{name}")
    return HubModel(*_open_onnx(store, file or _choose(store)), notes=store.notes())


def open_model(name: str, scratch: Path) -> HubModel:
    """The whole model that a hub name or a folder stands for, or the file that is named."""
    store, file = store_of(name)
    if file:
        return HubModel(*_open_onnx(store, file), notes=store.notes())
    if found := open_pytorch(store, scratch):
        return found
    file = _choose(store)
    model, side_files, metric = _open_onnx(store, file)
    notes = store.notes()
    if sentences := sentences_of(store):
        model = with_pooling(store, sentences, file, model, scratch)
        metric = metric if sentences.kind == "CrossEncoder" else "cosine"
        notes += sentences.notes()
    return HubModel(model, side_files, metric, notes=notes)
