"""Images, text, recordings and tables as samples. Each imports only the libraries that it needs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from burnish import _core
from burnish._base.tensor_info import TensorInfo, ValueInfo, tensor_infos
from burnish._errors import InputError

if TYPE_CHECKING:
    from burnish._readers.request import Request


def read_any(
    request: "Request", side_files: Mapping[str, Path], inputs: Sequence[TensorInfo]
) -> _core.Samples:
    from burnish._readers.folders import IMAGE_SUFFIXES

    path = request.path
    if [info.name for info in inputs] == ["input_features", "transcript"]:
        from burnish._readers.recordings import read_recordings

        return read_recordings(request, side_files, inputs)
    is_named_as_images = path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES
    if not is_named_as_images and not request.file.kind.startswith("image/"):
        from burnish._readers.text import read_text

        return read_text(request, side_files, inputs)
    from burnish._readers.images import read_images

    if request.text_columns or (request.label_column and request.labelled):
        raise InputError(
            f"{path}: images have no columns.\nLeave out --text-column and --label-column."
        )
    return read_images(path, side_files, inputs, request.labelled, request.findings)


def read_samples(
    path: Path,
    side_files: Mapping[str, Path],
    inputs: list[ValueInfo],
    text_columns: list[str],
    label_column: str,
) -> _core.Samples:
    """The samples in a folder or a file. Columns that are not named are found."""
    from burnish._readers.request import Request

    request = Request(path, text_columns, label_column)
    return request.findings.attach(read_any(request, side_files, tensor_infos(inputs)))
