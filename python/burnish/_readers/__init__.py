"""Images, text, recordings and tables as samples."""

from collections.abc import Mapping
from pathlib import Path

from burnish import _core
from burnish._base.tensor_info import ValueInfo, tensor_infos
from burnish._errors import InputError
from burnish._readers.files import open_file
from burnish._readers.findings import Findings
from burnish._readers.folders import IMAGE_SUFFIXES
from burnish._readers.labels import NO_LABELS


def read_samples(
    path: Path,
    side_files: Mapping[str, Path],
    inputs: list[ValueInfo],
    text_columns: list[str],
    label_column: str,
) -> _core.Samples:
    """The samples in a folder or a file. Columns that are not named are found."""
    infos, findings = tensor_infos(inputs), Findings()
    if [info.name for info in infos] == ["input_features", "transcript"]:
        from burnish._readers.recordings import read_recordings

        return findings.attach(read_recordings(path, side_files, infos, findings))
    file = None if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES else open_file(path)
    # Each kind imports only the libraries that it needs.
    if file and not file.kind.startswith("image/"):
        from burnish._readers.text import read_text

        samples = read_text(file, side_files, infos, text_columns, label_column, findings)
    else:
        from burnish._readers.images import read_images

        if text_columns or label_column not in ("", NO_LABELS):
            raise InputError(
                f"{path}: images have no columns.\nLeave out --text-column and --label-column."
            )
        samples = read_images(path, side_files, infos, not label_column, findings)
    return findings.attach(samples)
