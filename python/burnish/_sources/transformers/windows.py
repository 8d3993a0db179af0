"""The encoder's states for windows of sound. Drawing a text and scoring it need the same ones."""

import hashlib
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

_MOST_BYTES = 2**29


class EncodedWindows:
    def __init__(self, model: Any) -> None:
        self._encoder = model.get_encoder()
        self._kept: dict[bytes, torch.Tensor] = {}

    def _states(self, window: torch.Tensor) -> torch.Tensor:
        key = hashlib.sha1(window.numpy().tobytes(), usedforsecurity=False).digest()
        if key in self._kept:
            return self._kept[key]
        states: torch.Tensor = self._encoder(window[None])[0]
        if (len(self._kept) + 1) * states.nbytes <= _MOST_BYTES:
            self._kept[key] = states
        return states

    def __call__(self, features: torch.Tensor) -> dict[str, Any]:
        """The model's argument in place of these features."""
        states: Any = torch.cat([self._states(window) for window in features])
        return {"encoder_outputs": BaseModelOutput(last_hidden_state=states)}
