"""Images, text and tables as samples."""

from collections.abc import Mapping
from pathlib import Path

from burnish import _core
from burnish._errors import InputError, Unsupported
from burnish._package import tensor_infos
from burnish._readers.folders import IMAGE_SUFFIXES

_AS_TABLE = "Save it as CSV, TSV or JSON Lines."
_AS_ARRAYS = "Save an array for each input with numpy.savez."
_NOT_READ = {
    **dict.fromkeys((".arrow", ".feather", ".ods", ".parquet", ".xls", ".xlsx"), _AS_TABLE),
    **dict.fromkeys((".7z", ".bz2", ".gz", ".tar", ".tgz", ".xz", ".zip"), "Unpack it first."),
    **dict.fromkeys((".h5", ".hdf5", ".mat", ".pickle", ".pkl", ".pt", ".pth"), _AS_ARRAYS),
}


def read_samples(
    path: Path,
    side_files: Mapping[str, Path],
    inputs: "list[_core._ValueInfo]",
    text_columns: list[str],
    label_column: str,
) -> _core.Samples:
    """The samples in a folder or a file. Columns that are not named are found."""
    infos = tensor_infos(inputs)
    suffix = path.suffix.lower()
    # Each kind imports only the library that it needs.
    if path.is_dir() or suffix in IMAGE_SUFFIXES:
        from burnish._readers.images import read_images

        if text_columns or label_column:
            raise InputError(
                f"{path}: images have no columns.\nLeave out --text-column and --label-column."
            )
        return read_images(path, side_files, infos)
    if suffix in _NOT_READ:
        raise Unsupported(
            f"{path}: {path.suffix} files are not read as samples.\n{_NOT_READ[suffix]}"
        )

    from burnish._readers.text import read_text

    return read_text(path, side_files, infos, text_columns, label_column)
