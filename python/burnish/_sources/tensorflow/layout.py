"""The folders that TensorFlow Serving reads: <path>/<name>/<version>/saved_model.pb."""

from pathlib import Path

from burnish._base.files import nearest_existing
from burnish._errors import InputError

GRAPH_FILE = "saved_model.pb"
DEFAULT_SIGNATURE = "serving_default"


def _versions(folder: Path) -> dict[int, Path]:
    return {int(each.name): each for each in folder.iterdir() if each.name.isdecimal()}


def newest(folder: Path) -> Path:
    """The folder itself if it is a SavedModel, and else its highest version."""
    if (folder / GRAPH_FILE).is_file():
        return folder
    versions = _versions(folder) if folder.is_dir() else {}
    saved = [number for number, each in versions.items() if (each / GRAPH_FILE).is_file()]
    if not saved:
        raise InputError(
            f"{folder} holds no {GRAPH_FILE}, nor does a numbered folder in it.\n"
            "Give the folder of a SavedModel."
        )
    return versions[max(saved)]


def free_version(path: Path, name: str, version: int) -> Path:
    if name in ("", ".", "..") or "/" in name:
        raise InputError(f"the name is {name!r}.\nGive the name of one folder, such as 'mnist'.")
    if type(version) is not int or version < 0:
        raise InputError(f"the version is {version!r}.\nGive a whole number, 0 or more.")
    folder = path / name
    if not (existing := nearest_existing(folder)).is_dir():
        raise InputError(f"{existing} is not a folder.\nGive another path or name.")
    if folder.is_dir() and version in (versions := _versions(folder)):
        raise InputError(
            f"{versions[version]} exists.\nGive version {max(versions) + 1}, or remove that folder."
        )
    return folder / str(version)
