"""Sound as the log-mel features that a model of speech reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from burnish._base.arrays import Array
from burnish._errors import Unsupported
from burnish._hub.config import sound_settings

_EXTRACTOR = "WhisperFeatureExtractor"
_HIGHEST_HERTZ = 8000
_LEAST_POWER = 1e-10
_KEPT_DECADES = 8
# So many frames' spectra stay in the processor's cache.
_BLOCK = 256
# Slaney's scale is linear up to this point, and logarithmic from there.
_KNEE_HERTZ, _KNEE_MELS, _MELS_PER_NEPER = 1000, 15, 27 / np.log(6.4)


def _triangles(bands: int, hertz: Array) -> list[tuple[slice, Array]]:
    """For each band, the bins that it weighs and their weights. All have the same area."""
    highest = _KNEE_MELS + _MELS_PER_NEPER * np.log(_HIGHEST_HERTZ / _KNEE_HERTZ)
    mels = np.linspace(0, highest, bands + 2)
    bent = np.exp((mels - _KNEE_MELS) / _MELS_PER_NEPER)
    corners = _KNEE_HERTZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, bent)
    triangles = []
    for own in sliding_window_view(corners, 3):
        bins = slice(*np.searchsorted(hertz, own[::2]))
        weights = np.interp(hertz[bins], own, [0, 2 / (own[2] - own[0]), 0])
        triangles.append((bins, weights.astype(np.float32)))
    return triangles


class LogMel:
    """As transformers' WhisperFeatureExtractor. `window` is the model's bands and frames."""

    def __init__(self, side_files: Mapping[str, Path], window: Sequence[int]) -> None:
        settings = sound_settings(side_files)
        if (kind := settings.get("feature_extractor_type", _EXTRACTOR)) != _EXTRACTOR:
            raise Unsupported(
                f"the model's features are those of {kind}, and Burnish makes those of "
                f"{_EXTRACTOR}.\nGive its input_features in an .npz."
            )
        bands, self._frames = window
        self.rate: int = settings.get("sampling_rate", 16000)
        self._hop: int = settings.get("hop_length", 160)
        size: int = settings.get("n_fft", 400)
        self.window_length = self._frames * self._hop
        self._taper = np.hanning(size + 1)[:-1].astype(np.float32)
        self._triangles = _triangles(bands, np.fft.rfftfreq(size, 1 / self.rate))

    def __call__(self, sound: Array) -> Array:
        """By band and frame. Silence fills up a sound that is shorter than the window."""
        size = len(self._taper)
        filled = np.pad(sound, (0, max(self.window_length - len(sound), 0)))
        count = len(filled) // self._hop
        frames = sliding_window_view(np.pad(filled, size // 2, "reflect"), size)[:: self._hop]
        heard = min(count, (len(sound) + size // 2) // self._hop + 1)
        power = np.empty((size // 2 + 1, heard), np.float32)
        for first in range(0, heard, _BLOCK):
            block = slice(first, min(first + _BLOCK, heard))
            spectra = np.fft.rfft(frames[block] * self._taper)
            power[:, block] = (spectra.real**2 + spectra.imag**2).T
        features = np.zeros((len(self._triangles), count), np.float32)
        # A product in BLAS would leave its threads spinning on the model's cores.
        for band, (bins, weights) in zip(features, self._triangles, strict=True):
            np.einsum("b,bt->t", weights, power[bins], out=band[:heard])
        np.log10(features.clip(min=_LEAST_POWER, out=features), out=features)
        features.clip(min=features.max() - _KEPT_DECADES, out=features)
        return features / 4 + 1
