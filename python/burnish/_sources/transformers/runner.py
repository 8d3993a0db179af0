"""transformers itself, as the reference and the baseline."""

import inspect
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from burnish._base.arrays import Arrays
from burnish._base.framework import Lap, Runner
from burnish._sources.failures import as_runtime_failure
from burnish._sources.torch import devices
from burnish._sources.torch.quiet import quietly
from burnish._sources.transformers.graphs import positions_for, window_of
from burnish._sources.transformers.windows import EncodedWindows

# The choices come from a cached pass in another batch, which may settle a tie the other way.
_TIE = 5e-4
# No model gives this token. min_new_tokens would fix the length too, but adds work to each step.
_NO_END = 2**30


def _prompts_in(sample: Mapping[str, Any]) -> dict[str, Any]:
    names = ("input_ids", "attention_mask", "input_features")
    return {name: sample[name] for name in names if name in sample}


def _timed_generate(
    module: Any, arrays: Arrays, settings: Mapping[str, Any] | None, place: devices.Place
) -> tuple[float, int]:
    """The seconds and the new tokens. Without settings, greedy and as long as the continuation."""
    inputs = {name: place.put(array) for name, array in _prompts_in(arrays).items()}
    # That of a model of speech would add tokens of its own, and go over a window more than once.
    usual: Any = transformers.GenerationMixin if window_of(module) else type(module)
    length = arrays["continuation"].shape[1]
    settings = settings or {"max_new_tokens": length, "eos_token_id": _NO_END, "num_beams": 1}
    with quietly():
        place.wait()
        start = time.perf_counter()
        tokens = usual.generate(
            module,
            **inputs,
            **settings,
            do_sample=False,
            num_return_sequences=1,
            return_dict_in_generate=False,
            use_cache=True,
        )
        place.wait()
        seconds = time.perf_counter() - start
    known = arrays["decoder_input_ids" if "decoder_input_ids" in arrays else "input_ids"].shape[1]
    return seconds, len(tokens) * (tokens.shape[1] - known)


class TextRunner(Runner):
    """A run scores the continuation in one pass with no cache. What is timed is `generate`."""

    version = f"{torch.__version__}, transformers {transformers.__version__}"

    def __init__(
        self,
        module: Any,
        place: devices.Place,
        in_full: Mapping[str, Any] | None,
        windows: EncodedWindows | None,
    ) -> None:
        self.name = place.runner_name("torch")
        self.traits = place.traits(module, usual=True, raced=False)
        self._source = module
        self._module: Any = module if place == devices.PROCESSOR else None
        self._place = place
        self._in_full = in_full
        self._windows = windows if place == devices.PROCESSOR else None
        self._peak = 0

    def build(self, threads: int) -> None:
        with as_runtime_failure():
            self._module = self._module or self._place.copy_of(self._source)

    def _logits(self, tensors: Mapping[str, Any]) -> Any:
        inputs = self._windows(tensors["input_features"]) if self._windows else _prompts_in(tensors)
        following = tensors["continuation"][:, :-1].clamp(min=0)
        if "decoder_input_ids" in tensors:
            inputs["decoder_input_ids"] = torch.cat([tensors["decoder_input_ids"], following], 1)
        else:
            tokens = torch.cat([inputs["input_ids"], following], 1)
            mask = torch.cat([inputs["attention_mask"], torch.ones_like(following)], 1)
            inputs = {"input_ids": tokens, "attention_mask": mask} | positions_for(
                self._module, mask
            )
            if "logits_to_keep" in inspect.signature(self._module.forward).parameters:
                inputs["logits_to_keep"] = following.shape[1] + 1
        result = self._module(**inputs, use_cache=False)
        return result.logits[:, -following.shape[1] - 1 :].float()

    def run(self, arrays: Arrays, threads: int | None) -> Arrays:
        with as_runtime_failure(), quietly(), self._place.running(threads):
            tensors = {name: self._place.put(array) for name, array in arrays.items()}
            logits = self._logits(tensors)
            behind = logits.amax(-1, keepdim=True) - logits
            spread = (-behind).exp().sum(-1, dtype=torch.float64).log()
            token, regret = (
                behind.gather(-1, tensors[name].clamp(min=0)[..., None])[..., 0]
                for name in ("continuation", "choices")
            )
            scores = {"surprise": token + spread, "regret": regret * (regret > _TIE)}
        ended = arrays["continuation"] < 0
        return {
            name: np.where(ended, np.nan, score.numpy(force=True)).astype(np.float32)
            for name, score in scores.items()
        }

    def _timed(
        self, arrays: Arrays, settings: Mapping[str, Any] | None, threads: int
    ) -> tuple[float, int]:
        with as_runtime_failure(), self._place.running(threads):
            return _timed_generate(self._module, arrays, settings, self._place)

    def time(self, staged: Sequence[Arrays], first: int, count: int, threads: int) -> float:
        calls = (staged[(first + step) % len(staged)] for step in range(count))
        return sum(self._timed(call, None, threads)[0] for call in calls) / count

    def lap(self, arrays: Arrays, threads: int) -> Lap:
        with self._place.weighing() as peak:
            seconds, tokens = self._timed(arrays, self._in_full, threads)
        self._peak = max(self._peak, peak())
        return Lap(self.run(arrays, threads), seconds, tokens)

    def device_memory(self) -> int:
        return self._peak and self._peak + self.traits.weight_bytes
