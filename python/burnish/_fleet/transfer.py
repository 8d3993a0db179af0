"""Files on their way between machines, which share no disk."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from burnish import _core
from burnish._base.files import stays_inside
from burnish._errors import InputError
from burnish._fleet.imports import imported_files
from burnish._import import is_pretrained
from burnish._samples.data import StrPath

_CHUNK_BYTES = 64 << 20

# Pieces of files, in order, by their relative paths.
Chunk: TypeAlias = list[tuple[str, bytes]]


@dataclass(frozen=True)
class PackedFiles:
    entry: str
    """What the sender's path becomes, relative to the folder that the files are unpacked in."""
    chunks: list[Any]

    def unpack(self, folder: Path, get: Callable[[Any], Chunk]) -> str:
        for reference in self.chunks:
            for name, piece in get(reference):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("ab") as file:
                    file.write(piece)
        return str(folder / self.entry)


def _chunks(root: Path, files: Iterable[Path]) -> Iterator[Chunk]:
    chunk: Chunk = []
    room = _CHUNK_BYTES
    for path in files:
        name = str(path.relative_to(root))
        chunk.append((name, b""))
        try:
            with path.open("rb") as file:
                while piece := file.read(room):
                    chunk.append((name, piece))
                    if (room := room - len(piece)) == 0:
                        yield chunk
                        chunk, room = [], _CHUNK_BYTES
        except OSError as error:
            raise InputError(
                f"{path} cannot be sent to the cluster: {error.strerror}.\nCheck the path."
            ) from error
    yield chunk


def _files_in(path: Path) -> list[Path]:
    """Without the hidden ones of a folder, such as .git and .env."""
    if not path.is_dir():
        return [path]
    seen: set[Path] = set()
    files: list[Path] = []
    for parent, folders, names in os.walk(path, followlinks=True):
        # A link to a folder above would have no end.
        above = {folder.resolve() for folder in Path(parent).parents}
        if Path(parent).resolve() in above & seen:
            folders.clear()
            continue
        seen.add(Path(parent).resolve())
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += filter(Path.is_file, (Path(parent, n) for n in names if not n.startswith(".")))
    if not files:
        raise InputError(f"the folder {path} has no files.\nCheck the path.")
    return files


def _companions(model: Path) -> list[Path]:
    """The other files that opening the model reads."""
    if model.suffix == ".py":
        return list(imported_files(model))
    if not model.is_file():
        return []
    from burnish._onnx import external_files

    names = external_files(model) if model.suffix.lower() == ".onnx" else []
    # The core refuses a name that leaves the model's folder, so such a file is not sent.
    inside = filter(stays_inside, names)
    return [*(model.parent / name for name in inside), *_core.side_files_near(model).values()]


def _model_files(model: Path) -> set[Path]:
    if is_pretrained(model):
        from burnish._hub.models import files_in

        return files_in(model)
    return {*_files_in(model), *map(Path, map(os.path.abspath, _companions(model)))}


def pack(path: StrPath, put: Callable[[Chunk], Any], is_model: bool = False) -> PackedFiles:
    text, suffix = os.fspath(path), ""
    if is_model and ".py:" in text and not Path(text).exists():
        text, _, factory = text.rpartition(":")
        suffix = f":{factory}"
    # Not resolved: a link's name is the one that counts.
    own = Path(os.path.abspath(text))  # noqa: PTH100
    files = sorted(_model_files(own) if is_model else _files_in(own))
    root = Path(os.path.commonpath([own.parent, *files]))
    return PackedFiles(f"{own.relative_to(root)}{suffix}", [put(c) for c in _chunks(root, files)])


def pack_tokenizer(path: StrPath, put: Callable[[Chunk], Any]) -> PackedFiles:
    """Its folder may be a whole project, of which the core reads only the tokenizer."""
    from burnish._hub.side_files import TOKENIZER

    own = Path(os.path.abspath(path))  # noqa: PTH100
    file = own / "tokenizer.json" if own.is_dir() else own
    has_settings = file.with_name("tokenizer_config.json").is_file()
    beside = map(file.with_name, TOKENIZER if has_settings else ())
    files = {file, *filter(Path.is_file, beside)}
    return PackedFiles(file.name, [put(chunk) for chunk in _chunks(file.parent, sorted(files))])


def pack_package(package: _core.Package, put: Callable[[Chunk], Any]) -> PackedFiles:
    scratch = _core.ScratchFolder()
    _core.save(package, folder := scratch.path / "package")
    packed = pack(folder, put)
    shutil.rmtree(folder)
    return packed
