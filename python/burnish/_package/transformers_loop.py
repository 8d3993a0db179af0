"""transformers' decoding loop on a package's decoder, for what the core's loop cannot do.

The loop is told that there is no cache, so it hands over whole sequences. The decoder sees from
them which beam continues which, and transformers' own cache classes play no part.
"""

import contextlib
import copy
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import transformers
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutput

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._errors import Unsupported


class _OneThread:
    """PyTorch's threads would compete with the runtime's, for work that is too small for them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._usual = 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._usual = self._usual if self._callers else torch.get_num_threads()
            self._callers += 1
            torch.set_num_threads(1)
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                torch.set_num_threads(self._usual)


_one_thread = _OneThread()


class _PassOn(torch.nn.Module):
    """In place of an encoder: the loop repeats the tokens for each beam, as it would the states."""

    def forward(self, input_ids: Any, **_: Any) -> Any:
        return BaseModelOutput(last_hidden_state=input_ids)


class _Shell(transformers.PreTrainedModel, transformers.GenerationMixin):  # type: ignore[no-untyped-call]
    def __init__(self, call: Mapping[str, Any], decoder: _core.Decoder) -> None:
        super().__init__(transformers.PreTrainedConfig(**call["config"]))
        self.generation_config = transformers.GenerationConfig(**call["generation_config"])  # type: ignore[no-untyped-call]
        self._decoder = decoder

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32

    def get_encoder(self, *_: Any, **__: Any) -> torch.nn.Module:
        return _PassOn()

    def forward(
        self,
        input_ids: Any = None,
        attention_mask: Any = None,
        decoder_input_ids: Any = None,
        encoder_outputs: Any = None,
        use_cache: bool | None = None,
        **_: Any,
    ) -> Any:
        if use_cache:
            raise Unsupported("a package keeps its cache to itself.\nLeave use_cache unset.")
        tensors = {"input_ids": input_ids}
        if self.config.is_encoder_decoder:
            tensors = {"input_ids": encoder_outputs[0], "decoder_input_ids": decoder_input_ids}
        if attention_mask is None:
            attention_mask = torch.ones_like(tensors["input_ids"])
        tensors["attention_mask"] = attention_mask
        arrays = {name: tensor.contiguous().numpy(force=True) for name, tensor in tensors.items()}
        logits: Any = torch.from_numpy(self._decoder.run(arrays)["logits"])[:, None]
        return CausalLMOutput(logits=logits)


def generate(
    call: Mapping[str, Any], decoder: _core.Decoder, prompts: Arrays, arguments: dict[str, Any]
) -> Any:
    """Gives what a model's `generate` does."""
    for name in ("use_cache", "cache_implementation"):
        arguments.pop(name, None)
    shell: Any = _Shell(call, decoder)
    shell.generation_config.use_cache = False
    if (config := copy.deepcopy(arguments.pop("generation_config"))) is not None:
        config.use_cache, config.cache_implementation = False, None
    tensors = {name: torch.tensor(array) for name, array in prompts.items()}
    seed = arguments.pop("seed", None)
    with _one_thread(), torch.random.fork_rng([], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        return shell.generate(generation_config=config, **tensors, **arguments)
