"""Which of a store's files are its ONNX model."""

import contextlib
import posixpath
import re
from dataclasses import replace
from pathlib import Path

from burnish import _onnx
from burnish._base.files import stays_inside
from burnish._base.framework import FoundModel
from burnish._errors import Error, InputError, Unsupported
from burnish._hub.config import default_metric, read_config
from burnish._hub.pooling import with_pooling
from burnish._hub.sentences import sentences_of
from burnish._hub.side_files import GROUPS, side_files_of
from burnish._hub.stores import Folder, Store, store_of

_USUAL_FILES = ("onnx/model.onnx", "model.onnx")
_OTHER_FILES = (
    *("model*.safetensors*", "pytorch_model*.bin*", "*.spm", "modules.json"),
    *("generation_config.json", "adapter_config.json"),
)
_NARROWED = re.compile(r"quant|int[48]|fp16|bf16|bnb4|[_-]q[48]", re.IGNORECASE)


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


def open_file(store: Store, file: str) -> FoundModel:
    """One ONNX file, as it is."""
    model = store.require(file)
    folder = posixpath.dirname(file)
    # The core refuses a location that leaves the model's folder.
    for location in filter(stays_inside, _onnx.external_files(model)):
        store.require(posixpath.normpath(posixpath.join(folder, location)))
    side_files = side_files_of(store, folder, GROUPS, certain=True)
    metric = default_metric(read_config(side_files, "config.json"))
    return FoundModel(model, side_files, metric, notes=store.notes())


def open_onnx(store: Store, scratch: Path) -> FoundModel:
    """The whole model, from its ONNX file."""
    found = open_file(store, file := _choose(store))
    if not (sentences := sentences_of(store)):
        return found
    model = with_pooling(store, sentences, file, store.require(file), scratch)
    metric = found.metric if sentences.kind == "CrossEncoder" else "cosine"
    return replace(found, model=model, metric=metric, notes=found.notes + sentences.notes())


def files_in(folder: Path) -> set[Path]:
    """What opening a model folder may read. It may also hold a user's code and samples."""
    store = Folder(str(folder))
    sentences = sentences_of(store)
    places = {"", *(step.folder for step in (sentences.steps if sentences else []))}
    names = [*_OTHER_FILES, *(name for group in GROUPS for name in group)]
    files = {path for place in places for name in names for path in (folder / place).glob(name)}
    with contextlib.suppress(Error):
        side_files = open_file(store, file := _choose(store)).side_files
        model = store.require(file)
        inside = filter(stays_inside, _onnx.external_files(model))
        files |= {model, *side_files.values(), *(model.parent / name for name in inside)}
    return set(filter(Path.is_file, files))


def download(name: str) -> FoundModel:
    """The ONNX file that "hf:`name`" stands for, as it is."""
    store, file = store_of(f"hf:{name}")
    return open_file(store, file or _choose(store))
