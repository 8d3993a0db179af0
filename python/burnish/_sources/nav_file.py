"""The .nav file, a zip. Nothing in one is unpickled or run.

Navigator's has `status.yaml`, `onnx/model.onnx` and an .npz for each sample. Ours has
`burnish.json`, a package under `package/` and an .npz for each batch under `samples/`.
"""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from burnish import _core
from burnish._base.arrays import Arrays, as_batch
from burnish._base.files import check_archive, staged, stays_inside
from burnish._errors import Error, InputError, RuntimeFailure, Unsupported, damaged

_INDEX = "burnish.json"
_FORMAT = 1
_PACKAGE = "package"
_SAMPLES = "samples"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError)


@dataclass
class Archive:
    path: Path
    zip: zipfile.ZipFile
    index: dict[str, Any] | None
    """None if Navigator wrote the file."""

    def unpack_package(self, folder: Path) -> Path:
        for name in self._under(_PACKAGE):
            self._unpack(name, folder)
        return folder / _PACKAGE

    def unpack_model(self, folder: Path) -> Path:
        """The lossless ONNX model, with its external weights beside it."""
        if self.index is not None:
            manifest = json.loads(self.zip.read(f"{_PACKAGE}/manifest.json"))
            names = manifest["components"][0]["variants"][-1]["files"]
            files = [self._unpack(f"{_PACKAGE}/{name}", folder) for name in names]
            return files[0]

        from burnish._onnx import external_files

        name = self._navigators_model()
        model = self._unpack(str(name), folder)
        for location in external_files(model):
            weights = name.parent / location
            self._check_inside(str(weights))
            if str(weights) not in self.zip.namelist():
                raise InputError(
                    f"{self.path} lacks '{weights}', which holds its model's weights; Navigator "
                    "leaves such files out.\nOptimize the model that it was made from."
                )
            self._unpack(str(weights), folder)
        return model

    def batches(self) -> Iterator[Arrays]:
        """The stored inputs. The first axis counts samples."""
        if self.index is not None:
            return map(self._arrays, self._numbered(_SAMPLES))
        # The last two hold the smallest and the largest shapes.
        kinds = ("correctness", "conversion", "profiling")
        names = [name for kind in kinds for name in self._numbered(f"model_input/{kind}")]
        distinct = {hash(self.zip.read(name)): name for name in names}
        return (as_batch(self._arrays(name)) for name in distinct.values())

    def answers(self) -> Iterator[tuple[Arrays, Arrays]]:
        """Each input that Navigator stored with the source's outputs, and those outputs."""
        stored = set(self.zip.namelist())
        for name in self._numbered("model_input/correctness"):
            if (answer := name.replace("model_input", "model_output", 1)) in stored:
                yield self._arrays(name), self._arrays(answer)

    def _navigators_model(self) -> PurePosixPath:
        paths = map(PurePosixPath, self.zip.namelist())
        found = [path for path in paths if len(path.parts) == 2 and path.match("onnx*/model.onnx")]
        if not found:
            raise Unsupported(
                f"{self.path} holds no ONNX model, the only format that Burnish reads from "
                "Navigator's files.\nOptimize the model that it was made from."
            )
        return min(found)

    def _under(self, folder: str) -> list[str]:
        names = self.zip.namelist()
        return [name for name in names if name.startswith(f"{folder}/") and name[-1] != "/"]

    def _numbered(self, folder: str) -> list[str]:
        names = [name for name in self._under(folder) if name.endswith(".npz")]
        return sorted(names, key=lambda name: (len(name), name))

    def _arrays(self, name: str) -> Arrays:
        scratch = _core.ScratchFolder()
        try:
            return _core.read_arrays(self._unpack(name, scratch.path))
        except InputError as error:
            raise InputError(str(error).replace(f"{scratch.path}/", f"{self.path}: ")) from None

    def _check_inside(self, name: str) -> None:
        if not stays_inside(name):
            raise InputError(
                f"{self.path} names '{name}', which is outside it.\nGet the file from its maker."
            )

    def _unpack(self, name: str, folder: Path) -> Path:
        self._check_inside(name)
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.zip.open(name) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return target


def _read_index(path: Path, file: zipfile.ZipFile) -> dict[str, Any] | None:
    if _INDEX not in file.namelist():
        if "status.yaml" not in file.namelist():
            raise InputError(
                f"{path} is cut short, or is another kind of zip: it has no status.yaml.\n"
                "Give a whole file from nav.package.save."
            )
        return None
    index: dict[str, Any] = json.loads(file.read(_INDEX))
    if index["format"] != _FORMAT:
        raise Unsupported(f"{path} has format {index['format']}, not {_FORMAT}.\nUpgrade Burnish.")
    return index


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Damage that shows while the archive is open becomes an InputError."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.\nGive a file from nav.package.save.")
    try:
        with zipfile.ZipFile(path) as file:
            check_archive(path, file)
            yield Archive(path, file, _read_index(path, file))
    except Error:
        raise
    except (*_DAMAGE, RuntimeError) as error:  # zipfile's error for an encrypted member.
        raise damaged(f"{path} cannot be read as a .nav file", error) from error
    except OSError as error:
        raise RuntimeFailure(
            f"{path} could not be unpacked: {error.strerror}.\n"
            "Check its permissions and the free space in TMPDIR."
        ) from error


def read_source(path: Path, folder: Path) -> tuple[Path, _core.Samples | None]:
    """The archive's ONNX model, unpacked into the empty `folder`, and its samples if it has any."""
    with open_archive(path) as archive:
        model = archive.unpack_model(folder)
        samples = _core.spool(archive.batches())
    return model, samples if len(samples) else None


def _write_arrays(archive: zipfile.ZipFile, name: str, arrays: Arrays) -> None:
    # numpy.savez takes names as keywords, and so cannot store an input called "file".
    with archive.open(name, "w", force_zip64=True) as member, zipfile.ZipFile(member, "w") as npz:
        for key, array in arrays.items():
            with npz.open(f"{key}.npy", "w", force_zip64=True) as npy:
                np.save(npy, array, allow_pickle=False)


def write_archive(
    path: Path, package: Path, batches: Iterable[Arrays], index: dict[str, Any]
) -> None:
    advice = "Check the folder's permissions and free space."
    with staged(path.resolve(), advice) as draft, draft.open("xb") as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            archive.writestr(_INDEX, json.dumps({"format": _FORMAT, **index}))
            for entry in sorted(filter(Path.is_file, package.rglob("*"))):
                archive.write(entry, f"{_PACKAGE}/{entry.relative_to(package)}")
            for number, batch in enumerate(batches):
                _write_arrays(archive, f"{_SAMPLES}/{number}.npz", batch)
        file.flush()
        os.fsync(file.fileno())
