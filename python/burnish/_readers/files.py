"""A file by its content, whatever it is called. chardet tells its type and its encoding."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import chardet

from burnish._errors import InputError, Unsupported, damaged

UNKNOWN = "application/octet-stream"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
# Each message of such a stream begins so. chardet does not know it.
_ARROW_MARK = b"\xff" * 4
# Over half of what chardet examines, so that it knows two blocks to be only a part of the file.
_BLOCK = 2**17
# In chardet's confidence, from 0 to 1.
_TIE, _NO_EVIDENCE = 0.015, 0.0005
_FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
_BAD_BYTE = re.compile("[\udc80-\udcff]")
# Files that were joined have a mark on inner lines, and DOS tools end a file with Ctrl-Z.
_INVISIBLE = "\ufeff\x1a"
_AS_UTF8 = "Save the file as UTF-8 text."


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise Unsupported(
            f"{file.name}: only an archive of one file, without a password, is read as samples."
            "\nUnpack it first."
        )
    return archive.open(members[0])


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    "application/gzip": gzip.open,
    "application/x-bzip2": bz2.open,
    "application/x-xz": lzma.open,
    "application/zip": _only_member,
}


def unreadable(path: Path, error: BaseException) -> InputError:
    return damaged(f"{path} is truncated or damaged", error)


def _is_utf8(line: str, encoding: str) -> bool:
    content = line.encode(encoding, "replace")
    return not (content.isascii() or _BAD_BYTE.search(content.decode("utf-8", "surrogateescape")))


@dataclass
class File:
    """Can be read any number of times, even if it is a pipe."""

    path: Path
    piped: bytes | None = None
    packing: str = ""
    kind: str = ""
    """The MIME type of the unpacked content."""
    encoding: str | None = None

    @property
    def suffix(self) -> str:
        name = self.path.with_suffix("") if self.packing and self.path.suffixes[1:] else self.path
        return name.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        file: IO[bytes]
        if self.piped is None:
            file = self.path.open("rb")
        else:
            file = io.BytesIO(self.piped)
            file.name = str(self.path)
        try:
            with file:
                yield _UNPACKERS[self.packing](file) if self.packing else file
        except _FAULTS as error:
            raise unreadable(self.path, error) from error

    def lines(self) -> Iterator[str]:
        """Each line without its end."""
        encoding = self.encoding or "utf-8"
        try:
            with self.open() as file:
                text = io.TextIOWrapper(file, encoding, "surrogateescape")
                for number, line in enumerate(text, start=1):
                    if "\0" in line or _BAD_BYTE.search(line):
                        raise InputError(
                            f"{self.path}: line {number} is not {encoding} text.\n{_AS_UTF8}"
                        )
                    if not encoding.startswith("utf") and _is_utf8(line, encoding):
                        raise InputError(
                            f"{self.path}: line {number} is UTF-8, but other lines are not.\n"
                            + _AS_UTF8
                        )
                    yield line.removesuffix("\n").strip(_INVISIBLE)
        except UnicodeError as error:
            raise unreadable(self.path, error) from None

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """The number and text of each line that is not blank, without the space around it."""
        for number, line in enumerate(self.lines(), start=1):
            if text := line.strip():
                yield number, text


def open_file(path: Path) -> File:
    try:
        with path.open("rb") as stream:
            file = File(path, None if path.is_file() else stream.read())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.\nCheck the path of the samples.") from error
    file.kind = _kind(file)
    if file.kind in _UNPACKERS:
        file.packing = file.kind
        file.kind = _kind(file)
    if file.kind == UNKNOWN or not file.kind.startswith(("application/", "image/")):
        file.encoding = _encoding(file)
    return file


def _kind(file: File) -> str:
    with file.open() as stream:
        head = stream.read(2 * _BLOCK)
    if head.startswith(_ARROW_MARK):
        return ARROW_STREAM
    # With UTF-16 among the choices, it is taken for small binary files.
    found = chardet.detect(head, include_encodings=["utf-8", "cp1252"])
    return "text/plain" if found["encoding"] else found["mime_type"] or UNKNOWN


def _encoding(file: File) -> str | None:
    with file.open() as stream:
        # Plain ASCII tells nothing.
        blocks = iter(partial(stream.read, _BLOCK), b"")
        sample = next((b for b in blocks if not b.isascii() or b"\0" in b), b"")
        sample += stream.read(_BLOCK)
    if not sample:
        return "utf-8"
    ranked = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        compat_names=False,
    )
    best = ranked[0]
    if not best["encoding"] or best["confidence"] >= chardet.MINIMUM_THRESHOLD:
        return best["encoding"]
    # A few accents make chardet sure of no code page, so Windows-1252 need only tie for first.
    floor = max(best["confidence"] - _TIE, _NO_EVIDENCE)
    if any(each["encoding"] == "cp1252" and each["confidence"] > floor for each in ranked):
        return "cp1252"
    raise InputError(
        f"{file.path}: the text is not UTF-8, and might be {best['encoding']} or another "
        f"encoding.\n{_AS_UTF8}"
    )
