"""Models that are not plain ONNX files. PyTorch is imported only once it is surely needed."""

import contextlib
import importlib.util
import sys
import zipfile
from pathlib import Path

from burnish._base.files import check_archive
from burnish._base.framework import FoundModel
from burnish._base.imports import require
from burnish._errors import InputError, damaged

_PRETRAINED_FILES = ("config.json", "modules.json", "adapter_config.json")


def _entries(path: Path) -> set[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            check_archive(path, archive)
            return set(archive.namelist())
    except (zipfile.BadZipFile, OSError) as error:
        raise damaged(f"{path} starts as a zip archive, but cannot be read", error) from error


def _open_tensorflow(path: Path) -> FoundModel:
    require(["tensorflow", "tf2onnx"], str(path), "tensorflow")
    from burnish._sources.tensorflow.adapter import open_path

    return FoundModel(open_path(path))


def _open_mlir(path: Path) -> FoundModel | None:
    if not importlib.util.find_spec("jax"):
        return None
    from burnish._sources.jax.files import open_mlir

    return FoundModel(open_mlir(path))


def _open_archive(path: Path, folder: Path) -> FoundModel:
    entries = _entries(path)
    if "status.yaml" in entries or path.suffix == ".nav":
        from burnish._sources.nav_file import read_source

        model, samples = read_source(path, folder)
        return FoundModel(model, samples=samples)

    if {"config.json", "metadata.json"} <= entries:
        return _open_tensorflow(path)

    # PyTorch puts everything under one folder, named after the file.
    inner = {entry.partition("/")[2] for entry in entries}
    is_exported = "archive_format" in inner or "serialized_exported_program.json" in entries
    if is_exported or "constants.pkl" in inner:
        require(["torch"], str(path), "torch")
        from burnish._sources.torch import files

        return FoundModel(files.open_pt2(path) if is_exported else files.open_torchscript(path))
    if "data.pkl" in inner:
        raise InputError(
            f"{path} is a checkpoint from torch.save, which lacks the model's code.\n"
            "Write a function that builds the module and loads it, and give file.py:function."
        )
    raise InputError(
        f"{path} is a zip archive, but not a .pt2, TorchScript or .nav file.\n"
        "Give one of those, or an ONNX file."
    )


def is_pretrained(folder: Path) -> bool:
    """Whether transformers, timm or sentence-transformers saved it, and not TensorFlow."""
    has_settings = any((folder / name).is_file() for name in _PRETRAINED_FILES)
    return has_settings and not [*folder.glob("saved_model.pb"), *folder.glob("*/saved_model.pb")]


def import_model(model: str, folder: Path) -> FoundModel | None:
    # What a model's own code prints must not mix with the result.
    with contextlib.redirect_stdout(sys.stderr):
        if model.startswith("hf:") or is_pretrained(Path(model)):
            from burnish._sources.pretrained.models import open_model

            return open_model(model, folder)
        if Path(model).is_dir():
            return _open_tensorflow(Path(model))
        if model.lower().endswith(".mlir"):
            return _open_mlir(Path(model))
        if not model.endswith(".py") and Path(model).is_file():
            return _open_archive(Path(model), folder)

        file, separator, factory = model.rpartition(".py:")
        if not separator or not factory:
            raise InputError(
                f"{model} does not name a function.\n"
                f"Write {model.rstrip(':')}:NAME, for a function that returns the module."
            )
        path = Path(f"{file}.py")
        if not path.is_file():
            raise InputError(f"{path} does not exist.\nCheck the path.")
        require(["torch"], model, "torch")
        from burnish._sources.torch import files

        return FoundModel(files.open_factory(path, factory))
