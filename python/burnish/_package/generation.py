"""transformers' decoding loop, on a decoder of the engine.

The loop is told that there is no cache, so it hands over whole sequences. The decoder sees from
them which beam continues which, and transformers' own cache classes play no part.
"""

import contextlib
import copy
import json
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import transformers
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutput

from burnish import _core
from burnish._errors import Unsupported

_NOT_TAKEN = (
    *("assistant_model", "cache", "decoder_attention_mask", "decoder_inputs_embeds"),
    *("encoder_outputs", "inputs_embeds", "output_attentions", "output_hidden_states"),
    *("past_key_values", "position_ids", "prompt_lookup_num_tokens", "token_type_ids"),
)
# The settings that limit how far back a token looks.
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")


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


def call_of(module: Any) -> dict[str, Any]:
    """All that the loop needs of a model, as a package stores it."""
    text = module.config.get_text_config(decoder=True)
    config = {"is_encoder_decoder": bool(module.config.is_encoder_decoder)}
    for name in ("vocab_size", "max_position_embeddings"):
        if getattr(text, name, None):
            config[name] = getattr(text, name)
    windows = [size for name in _WINDOWS if isinstance(size := getattr(text, name, None), int)]
    settings = json.loads(module.generation_config.to_json_string(ignore_metadata=True))
    for name in ("cache_implementation", "compile_config", "transformers_version", "use_cache"):
        settings.pop(name, None)
    call = {"kind": "generate", "config": config, "generation_config": settings}
    return call | {"attention_window": max(windows)} if windows else call


def generate(call: Mapping[str, Any], decoder: _core.Decoder, /, *args: Any, **kwargs: Any) -> Any:
    """Takes and gives what a model's `generate` does."""
    if len(args) > 1:
        kwargs["generation_config"] = args[1]
        args = (args[0], None, *args[2:])
    given = kwargs.pop("generation_config", None)
    for name in _NOT_TAKEN:
        value = kwargs.pop(name, getattr(given, name, None))
        if value is not None and value is not False:
            raise Unsupported(
                f"a package's generate does not take {name}.\n"
                "Leave it out, or generate with the source model."
            )
    for name in ("use_cache", "cache_implementation"):
        kwargs.pop(name, None)
    shell: Any = _Shell(call, decoder)
    shell.generation_config.use_cache = False
    if given is not None:
        given = copy.deepcopy(given)
        given.use_cache, given.cache_implementation = False, None
    with _one_thread():
        return shell.generate(
            args[0] if args else kwargs.pop("inputs", None), given, *args[2:], **kwargs
        )
