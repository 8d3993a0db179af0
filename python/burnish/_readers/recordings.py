"""Recordings as features: whole, or as samples of one window each with their transcripts."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from burnish import _core
from burnish._base.arrays import Array, Arrays
from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError
from burnish._hub.log_mel import LogMel
from burnish._hub.tokenizer import Tokenizer
from burnish._readers.files import open_file
from burnish._readers.findings import Findings
from burnish._readers.folders import files_under
from burnish._samples.sound import read_sound

# The last few are here so that they are reported, not passed over as stray files.
_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf"),
    *(".aac", ".m4a", ".wma"),
)
# A window's features take about 1 MB, and a search uses far fewer than this.
_MOST_RECORDINGS = 512


def _recordings_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := [path / name for name in files_under(path, _SUFFIXES)]:
        return files
    raise InputError(f"{path}: the folder has no recordings.\nGive WAV, FLAC, MP3 or Ogg files.")


def whole_recordings(
    path: Path, side_files: Mapping[str, Path], window: Sequence[int]
) -> Iterator[tuple[Path, Arrays]]:
    log_mel = LogMel(side_files, window)
    for file in _recordings_in(path):
        yield file, {"features": log_mel(read_sound(file, log_mel.rate))}


def _windows_of(sound: Array, log_mel: LogMel) -> list[Array]:
    """A rest of under a second is left out."""
    length = log_mel.window_length
    starts = range(0, max(len(sound) - min(log_mel.rate, length - 1), 1), length)
    return [sound[start : start + length] for start in starts]


def read_recordings(
    path: Path, side_files: Mapping[str, Path], inputs: Sequence[TensorInfo], findings: Findings
) -> _core.Samples:
    features, transcript = inputs
    log_mel = LogMel(side_files, [int(size or 0) for size in (features.shape or ())[1:]])
    files = _recordings_in(path)
    if len(files) > _MOST_RECORDINGS:
        read = f"{_MOST_RECORDINGS} of the {len(files)} recordings were read, evenly spread."
        findings.note(f"{path}: {read}", read)
        files = [files[n * len(files) // _MOST_RECORDINGS] for n in range(_MOST_RECORDINGS)]
    texts = {file: text for file in files if (text := file.with_suffix(".txt")).is_file()}
    tokenizer = Tokenizer(side_files) if texts else None
    unaligned = []

    def batches() -> Iterator[Arrays]:
        for file in files:
            sound = read_sound(file, log_mel.rate)
            tokens = [-1]
            if file in texts and len(sound) > log_mel.window_length:
                unaligned.append(file)
            elif tokenizer and file in texts and texts[file].stat().st_size:
                words = (
                    w for _, line in open_file(texts[file]).filled_lines() for w in line.split()
                )
                tokens = tokenizer.bare_tokens("".join(f" {word}" for word in words)) or tokens
            for window in _windows_of(sound, log_mel):
                yield {features.name: log_mel(window)[None], transcript.name: np.array([tokens])}

    samples = _core.spool(batches())
    if unaligned:
        seconds = log_mel.window_length / log_mel.rate
        lost = (
            f"{len(unaligned)} recordings are over {seconds:g} s, so their transcripts are not used"
        )
        findings.note(f"{path}: {lost}; the first is {unaligned[0].name}.", f"{lost}.")
    return samples
