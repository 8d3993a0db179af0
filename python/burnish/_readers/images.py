"""Image files as samples, each decoded when it is first used."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from burnish import _core
from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError
from burnish._readers.classes import Classes, model_classes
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
    image_layout(path, inputs)
    classes = model_classes(side_files)
    root, files = image_files(path, classes, findings)

    def labels() -> list[int] | None:
        return folder_labels(path, root, files, classes, findings) if classes and labelled else None

    return image_samples(
        path, [root / file for file in files], side_files, inputs, findings, labels
    )


def image_files(path: Path, classes: Classes | None, findings: Findings) -> tuple[Path, list[str]]:
    """As `find_images`, without those that cannot be read."""
    root, files = find_images(path, classes) if path.is_dir() else (path.parent, [path.name])
    good = set(readable_images([root / file for file in files], findings))
    return root, [file for file in files if root / file in good]


def image_samples(
    path: Path,
    files: Sequence[Path],
    side_files: Mapping[str, Path],
    inputs: Sequence[TensorInfo],
    findings: Findings,
    labels: Callable[[], list[int] | None] = lambda: None,
) -> _core.Samples:
    layout = image_layout(path, inputs)
    preprocessing = choose_preprocessing(side_files, layout, findings)
    # The working folder may change before a sample is used.
    places, name = [file.absolute() for file in files], layout.input.name
    return _core.lazy_samples(
        lambda index: {name: preprocessing.apply(places[index])},
        [{name: preprocessing.shape_of(file)} for file in files],
        labels(),
    )


def readable_images(files: Sequence[Path], findings: Findings) -> list[Path]:
    good, first = [], ""
    for file in files:
        if fault := why_unreadable(file):
            first = first or f"{file}: {fault}"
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
