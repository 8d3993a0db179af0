"""The files under a folder, and the class that each image's place gives it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from burnish._errors import InputError, Unsupported, warn
from burnish._readers.classes import Classes, listed_classes
from burnish._readers.findings import Findings
from burnish._readers.labels import Source, label_samples, match_names
from burnish._readers.names import quoted

# HEIC is here so that a phone's photographs are reported, not passed over as stray files.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".avif", ".pbm", ".pgm", ".pnm", ".ppm", ".heic", ".heif"),
)
_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
# In order of preference.
_SPLITS = ("val", "valid", "validation", "dev", "eval", "test", "testing", "train", "training")


def find_images(folder: Path, classes: Classes | None) -> tuple[Path, list[str]]:
    """The folder that holds the classes or the images, and each image's path from there."""
    root = folder
    while inner := _inner_folder(root, classes):
        root = inner
    if files := list(files_under(root, IMAGE_SUFFIXES)):
        return root, files
    names = [entry.name for entry in _entries(folder)]
    raise InputError(
        f"{folder}: the folder has no images{', only ' + quoted(names) if names else ''}.\n"
        "Give a folder of JPEG, PNG or other usual images, or else a file of samples."
    )


def folder_labels(
    given: Path, root: Path, files: list[str], classes: Classes, findings: Findings
) -> list[int] | None:
    """The class that each file's topmost folder names."""
    names = [file.partition("/")[0] if "/" in file else "" for file in files]
    distinct = set(names) - {""}
    matched = len(match_names(distinct, classes))
    places = (root, given, given.absolute().parent)
    nearby = next((p / "classes.txt" for p in places if (p / "classes.txt").is_file()), None)
    if nearby and matched < len(distinct):
        listed = _read_nearby(nearby)
        if len(match_names(distinct, listed)) <= matched:
            nearby = None
        elif classes.count is not None:
            classes, nearby = listed if _agree(listed, classes) else classes, None
    return label_samples(names, classes, Source(root, "folder", classes_file=nearby), findings)


def _read_nearby(file: Path) -> Classes:
    try:
        return listed_classes(file)
    except (InputError, Unsupported):
        return Classes(0)


def _agree(listed: Classes, model: Classes) -> bool:
    """As many classes, and most of those that both name are in the same place."""
    same = [n in found for n, name in listed.names.items() if (found := model.named(name))]
    return listed.count == model.count and 2 * sum(same) >= len(same)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = (entry for entry in entries if not entry.name.startswith(_HIDDEN))
            return sorted(visible, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}.\nMake the folder readable, or move it away."
        ) from error


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # A link to itself makes the entry's own test raise.
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()


def _is_image(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(IMAGE_SUFFIXES) and not _is_folder(entry)


def files_under(
    folder: Path, suffixes: tuple[str, ...], prefix: str = "", above: tuple[Path, ...] = ()
) -> Iterator[str]:
    real = folder.resolve()
    if any(place.is_relative_to(real) for place in above):
        return
    for entry in _entries(folder):
        if _is_folder(entry):
            yield from files_under(Path(entry), suffixes, f"{prefix}{entry.name}/", (*above, real))
        elif entry.name.lower().endswith(suffixes):
            yield prefix + entry.name


def _split_rank(name: str) -> int | None:
    word = re.sub(r"[_-]?(\d+|set|data|images)$", "", name.lower())
    return _SPLITS.index(word) if word in _SPLITS else None


def _inner_folder(root: Path, classes: Classes | None) -> Path | None:
    """The folder to read in place of one that only wraps it, or that holds splits."""
    entries = _entries(root)
    if any(map(_is_image, entries)):
        return None
    above = (root.resolve(),)
    names = [
        e.name
        for e in entries
        if _is_folder(e) and any(files_under(Path(e), IMAGE_SUFFIXES, above=above))
    ]
    if not names or (classes and all(map(classes.named, names))):
        return None
    if all(_split_rank(name) is not None for name in names):
        chosen = min(names, key=lambda name: _split_rank(name) or 0)
        if len(names) > 1:
            warn(
                f"{root}: of the splits {quoted(names)}, only {chosen!r} is read.\n"
                "To choose, give that split's folder as --data."
            )
        return root / chosen
    only = root / names[0]
    wraps = only.name.lower() == "images" or not any(map(_is_image, _entries(only)))
    return only if len(names) == 1 and wraps else None
