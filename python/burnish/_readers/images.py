"""Image files as samples, each decoded when it is first used."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from burnish import _core
from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError
from burnish._readers.classes import model_classes
from burnish._readers.findings import Findings, is_small
from burnish._readers.folders import find_images, folder_labels
from burnish._readers.layout import image_layout
from burnish._readers.pixels import why_unreadable
from burnish._readers.preprocessing import choose_preprocessing


def read_images(
    path: Path,
    side_files: Mapping[str, Path],
    inputs: Sequence[TensorInfo],
    labelled: bool,
    findings: Findings,
) -> _core.Samples:
    layout = image_layout(path, inputs)
    classes = model_classes(side_files)
    root, files = find_images(path, classes) if path.is_dir() else (path.parent, [path.name])
    files = _readable(root, files, findings)
    preprocessing = choose_preprocessing(side_files, layout, findings)
    labels = folder_labels(path, root, files, classes, findings) if classes and labelled else None
    # The working folder may change before a sample is used.
    place, name = root.absolute(), layout.input.name
    return _core.lazy_samples(
        len(files),
        lambda index: {name: preprocessing.apply(place / files[index])},
        {name: preprocessing.shape},
        labels,
    )


def _readable(root: Path, files: list[str], findings: Findings) -> list[str]:
    good, first = [], ""
    for file in files:
        if fault := why_unreadable(root / file):
            first = first or f"{root / file}: {fault}"
        else:
            good.append(file)
    if not good:
        others = f"none of the {len(files)} images can be read; the first is " * (len(files) > 1)
        raise InputError(f"{others}{first}.\nGive JPEG, PNG or other usual images.")
    lost = f"{len(files) - len(good)} of {len(files)} images cannot be read"
    if not is_small(len(files) - len(good), len(files)):
        raise InputError(f"{lost}; the first is {first}.\nReplace or remove those files.")
    if first:
        findings.note(
            f"{lost} and are left out; the first is {first}.", f"{lost}, and were left out."
        )
    return good
