"""Checks of untrusted files, and writes that appear whole or not at all."""

import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from burnish import _core
from burnish._errors import RuntimeFailure


def stays_inside(file: str) -> bool:
    return not posixpath.isabs(file) and ".." not in file.split("/")


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())


@contextmanager
def staged(target: Path, advice: str) -> Iterator[Path]:
    """A path to write to, which becomes `target` if the block ends well."""
    work = None
    try:
        work = _core.ScratchFolder(nearest_existing(target.parent).absolute())
        yield work.path / "draft"
        target.parent.mkdir(parents=True, exist_ok=True)
        (work.path / "draft").replace(target)
    except OSError as error:
        raise RuntimeFailure(
            f"{target} could not be written: {error.strerror}.\n{advice}"
        ) from error
    finally:
        del work


def check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    _core.check_expansion(str(path), path.stat().st_size, min(unpacked, 2**63))
