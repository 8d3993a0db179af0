"""Pictures with their objects, from COCO's JSON."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burnish._errors import InputError
from burnish._readers.files import open_file
from burnish._readers.folders import IMAGE_SUFFIXES
from burnish._readers.records import json_document


@dataclass(frozen=True)
class Annotation:
    category: str
    box: tuple[float, float, float, float]
    """Left, top, width and height, in pixels."""
    is_crowd: bool


@dataclass(frozen=True)
class Annotated:
    file: Path
    size: tuple[int, int] | None
    """The height and the width that the boxes were drawn at."""
    objects: list[Annotation]


def read_coco(path: Path) -> list[Annotated] | None:
    """From the JSON, or from a folder of pictures that holds one. None for plain pictures."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return None
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    documents = {file: json_document(open_file(file), '"') for file in files}
    found = {f: d for f, d in documents.items() if isinstance(d, dict) and "images" in d}
    if len(found) > 1:
        raise InputError(
            f"{path}: both {' and '.join(file.name for file in list(found)[:2])} list pictures.\n"
            "Give one of those files as --data."
        )
    for file, document in found.items():
        try:
            return _annotated(file, document)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"{file}: the file is not as COCO's, at {error}.\nGive 'images' with 'id' and "
                "'file_name', and 'annotations' with 'image_id', 'category_id' and 'bbox'."
            ) from None
    return None


def _folder_of(file: Path, first: str) -> Path:
    """COCO keeps annotations/instances_val2017.json beside val2017/."""
    here, split = file.absolute().parent, re.split(r"[_.]", file.stem)[-1]
    outers = (here, here.parent)
    places = [
        o / inner for o in outers for inner in ("", "images", split, f"images/{split}", "data")
    ]
    if folder := next((place for place in places if (place / first).is_file()), None):
        return folder
    raise InputError(
        f"{file}: the picture {first!r} is not beside the file, nor in a folder 'images' or "
        f"{split!r} near it.\nPut the pictures there."
    )


def _annotated(file: Path, document: dict[str, Any]) -> list[Annotated]:
    # Converters write some numbers as text.
    names = {str(own["id"]): str(own["name"]).strip() for own in document.get("categories") or []}
    objects = defaultdict(list)
    for own in document.get("annotations") or []:
        left, top, width, height = map(float, own["bbox"])
        if not math.isfinite(left + top + width + height):
            raise ValueError(f"the box {own['bbox']}")
        category, is_crowd = str(own["category_id"]), int(own.get("iscrowd") or 0) != 0
        objects[str(own["image_id"])].append(
            Annotation(names.get(category, category), (left, top, width, height), is_crowd)
        )
    pictures = [(own, own["file_name"].replace("\\", "/")) for own in document["images"]]
    folder = _folder_of(file, pictures[0][1])
    return [
        Annotated(
            folder / name,
            (int(own["height"]), int(own["width"])) if own.get("height") else None,
            objects[str(own["id"])],
        )
        for own, name in pictures
    ]
