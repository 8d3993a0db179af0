"""Recordings as features: whole, or as samples of one window each with their transcripts."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from burnish import _core
from burnish._base.arrays import Array, Arrays
from burnish._base.tensor_info import TensorInfo
from burnish._hub.log_mel import LogMel
from burnish._hub.tokenizer import Tokenizer
from burnish._readers.request import Request
from burnish._readers.transcripts import recordings_in, sampled_recordings, transcripts_of
from burnish._samples.sound import read_sound


def whole_recordings(
    path: Path, side_files: Mapping[str, Path], window: Sequence[int]
) -> Iterator[tuple[Path, Arrays]]:
    log_mel = LogMel(side_files, window)
    for file in recordings_in(path):
        yield file, {"features": log_mel(read_sound(file, log_mel.rate))}


def _windows_of(sound: Array, log_mel: LogMel) -> list[Array]:
    """A rest of under a second is left out."""
    length = log_mel.window_length
    starts = range(0, max(len(sound) - min(log_mel.rate, length - 1), 1), length)
    return [sound[start : start + length] for start in starts]


def read_recordings(
    request: Request, side_files: Mapping[str, Path], inputs: Sequence[TensorInfo]
) -> _core.Samples:
    features, transcript = inputs
    log_mel = LogMel(side_files, [int(size or 0) for size in (features.shape or ())[1:]])
    files = sampled_recordings(request.path, request.findings)
    texts = transcripts_of(request.path, files) if request.labelled else {}
    tokenizer = Tokenizer(side_files) if texts else None
    unaligned = []

    def batches() -> Iterator[Arrays]:
        for file in files:
            sound = read_sound(file, log_mel.rate)
            tokens = [-1]
            if file in texts and len(sound) > log_mel.window_length:
                unaligned.append(file)
            elif tokenizer and file in texts:
                tokens = tokenizer.bare_tokens(f" {texts[file]}") or tokens
            for window in _windows_of(sound, log_mel):
                yield {features.name: log_mel(window)[None], transcript.name: np.array([tokens])}

    samples = _core.spool(batches())
    request.findings.note_unaligned(request.path, unaligned, log_mel.window_length / log_mel.rate)
    return samples
