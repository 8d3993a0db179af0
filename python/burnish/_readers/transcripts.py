"""The recordings in a folder, and what is said in them."""

from collections.abc import Sequence
from pathlib import Path

from burnish._errors import InputError
from burnish._readers.columns import column_named
from burnish._readers.files import open_file
from burnish._readers.findings import Findings
from burnish._readers.folders import files_under
from burnish._readers.tables import open_table

# The last few are here so that they are reported, not passed over as stray files.
_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf"),
    *(".aac", ".m4a", ".wma"),
)
_MOST_RECORDINGS = 512
_FILES = ("filename", "file", "path", "audio")
_TEXTS = ("transcription", "transcript", "text", "sentence")


def recordings_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := [path / name for name in files_under(path, _SUFFIXES)]:
        return files
    raise InputError(f"{path}: the folder has no recordings.\nGive WAV, FLAC, MP3 or Ogg files.")


def sampled_recordings(path: Path, findings: Findings) -> list[Path]:
    """No more than a search has a use for."""
    files = recordings_in(path)
    if len(files) <= _MOST_RECORDINGS:
        return files
    read = f"{_MOST_RECORDINGS} of the {len(files)} recordings were read, evenly spread."
    findings.note(f"{path}: {read}", read)
    return [files[n * len(files) // _MOST_RECORDINGS] for n in range(_MOST_RECORDINGS)]


def _listed(file: Path) -> dict[Path, str]:
    table = open_table(open_file(file), [*_FILES, *_TEXTS], None)
    name, text = (table and column_named(table, names) for names in (_FILES, _TEXTS))
    if table is None or not isinstance(name, int) or not isinstance(text, int):
        raise InputError(
            f"{file}: the table has no columns 'file_name' and 'transcription'.\n"
            "Name them so, or give --label-column none."
        )
    return {file.parent / row[name].replace("\\", "/"): row[text] for _, row in table.rows()}


def _lines(file: Path) -> list[str]:
    return [line for _, line in open_file(file).filled_lines()]


def transcripts_of(path: Path, files: Sequence[Path]) -> dict[Path, str]:
    """From NAME.txt beside each, from LibriSpeech's lists, or from a table called metadata."""
    texts: dict[Path, str] = {}
    for folder in {path if path.is_dir() else path.parent, *(file.parent for file in files)}:
        for table in sorted(folder.glob("metadata.*")):
            texts |= _listed(table)
        for listing in folder.glob("*.trans.txt"):
            pairs = (line.partition(" ") for line in _lines(listing))
            texts |= {folder / stem: text for stem, _, text in pairs}
    found = {}
    for file in files:
        beside = file.with_suffix(".txt")
        text = texts.get(file) or texts.get(file.with_suffix(""), "")
        if beside.is_file() and beside.stat().st_size:
            text = " ".join(_lines(beside))
        if text:
            found[file] = " ".join(text.split())
    return found
