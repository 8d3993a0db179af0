"""Sound as one channel at a model's rate."""

from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from burnish._base.arrays import Array, to_array
from burnish._errors import InputError

_MOST_CHANNELS = 32


def _one_channel(frames: Array, given: float, rate: int, subject: str) -> Array:
    """From float32 with a column for each channel."""
    if frames.size == 0 or not np.isfinite(frames).all():
        fault = "has values that are not finite" if frames.size else "is empty"
        raise InputError(f"{subject} {fault}.\nGive a recording.")
    sound = frames[:, 0] if frames.shape[1] == 1 else frames.mean(axis=1)
    return sound if given == rate else np.asarray(soxr.resample(sound, given, rate))


def read_sound(path: Path, rate: int) -> Array:
    try:
        with path.open("rb") as file:
            frames, given = soundfile.read(file, dtype="float32", always_2d=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.\nGive the path of a recording.") from error
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path}: the file cannot be read as sound: {error.error_string.rstrip('.')}.\n"
            "Give WAV, FLAC, MP3 or Ogg; ffmpeg converts others."
        ) from error
    return _one_channel(frames, given, rate, f"{path}: the sound")


def as_sound(values: Any, given: float, rate: int) -> Array:
    """Floats from -1 to 1, or integers over their whole range. Channels are the shorter axis."""
    array = to_array(values, "the recording")
    is_pcm = array.dtype in (np.int16, np.int32)
    has_shape = array.ndim == 1 or (array.ndim == 2 and min(array.shape) <= _MOST_CHANNELS)
    if not has_shape or not (is_pcm or array.dtype.kind == "f"):
        raise InputError(
            f"the recording is {array.dtype}{list(array.shape)}.\nGive a path, or the sound as "
            f"floats, int16 or int32, with any second axis for up to {_MOST_CHANNELS} channels."
        )
    if not isinstance(given, int | float | np.number) or not 1000 <= given <= 1e6:
        raise InputError(f"sampling_rate is {given!r}.\nGive it in hertz, such as 44100.")
    frames = np.atleast_2d(array).astype(np.float32)
    if is_pcm:
        frames /= -np.iinfo(array.dtype).min
    is_by_channel = len(frames) < frames.shape[1]
    return _one_channel(frames.T if is_by_channel else frames, given, rate, "the recording")
