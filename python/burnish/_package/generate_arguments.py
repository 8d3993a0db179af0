"""The arguments of a package's `generate`, sorted by who reads them."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from burnish import _core
from burnish._errors import InputError, Unsupported, warn

# As transformers orders them.
_POSITIONAL = (
    *("inputs", "generation_config", "logits_processor", "stopping_criteria"),
    *("prefix_allowed_tokens_fn", "synced_gpus", "assistant_model", "streamer"),
    *("negative_prompt_ids", "negative_prompt_attention_mask"),
)
_NOT_TAKEN = (
    *("assistant_model", "cache", "decoder_attention_mask", "decoder_inputs_embeds"),
    *("encoder_outputs", "inputs_embeds", "output_attentions", "output_hidden_states"),
    *("past_key_values", "position_ids", "prompt_lookup_num_tokens", "token_type_ids"),
)
_OF_SAMPLING = ("temperature", "top_k", "top_p", "min_p")


def plain(value: Any) -> Any:
    """As JSON can hold it. What it cannot becomes a string, which no setting of the loop takes."""

    def listed(part: Any) -> Any:
        return list(part) if isinstance(part, range | set | frozenset) else part.tolist()

    try:
        return json.loads(json.dumps(value, default=listed, allow_nan=False))
    except (AttributeError, TypeError, ValueError):
        return str(value) if isinstance(value, float) else f"a {type(value).__name__}"


def _by_name(args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    named = dict(zip(_POSITIONAL, args, strict=False))
    if len(args) > len(named) or named.keys() & kwargs.keys():
        raise InputError(
            f"generate was given {len(args)} arguments by position, and {sorted(kwargs)}.\n"
            "Give the prompt first, and each setting once, by keyword."
        )
    return named | dict(kwargs)


class Arguments:
    def __init__(
        self,
        core: _core.Package,
        call: Mapping[str, Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> None:
        rest = _by_name(args, kwargs)
        self.stream = bool(rest.pop("stream", False))
        self.streamer: Any = rest.pop("streamer", None)
        self.chat = bool(rest.pop("chat", True))
        self.template_variables: dict[str, Any] = dict(rest.pop("chat_template_kwargs", None) or {})
        self.full_logits = bool(rest.pop("full_logits", False))
        names = [name for name, *_ in core.inputs()]
        if (first := rest.pop("inputs", None)) is not None:
            if rest.get(names[0]) is not None:
                raise InputError(f"the prompt is given first and as {names[0]}.\nGive it once.")
            rest[names[0]] = first
        self.inputs = {n: value for n in names if (value := rest.pop(n, None)) is not None}

        self._stored: Mapping[str, Any] = call["generation_config"]
        self._config: Any = rest.pop("generation_config", None)
        for name in _NOT_TAKEN:
            value = rest.pop(name, getattr(self._config, name, None))
            if value is not None and value is not False:
                raise Unsupported(
                    f"a package's generate does not take {name}.\n"
                    "Leave it out, or generate with the source model."
                )
        self._keywords = rest
        # The tokenizer serves only settings that the loop lacks.
        settings = self._configured() | {n: v for n, v in rest.items() if n != "tokenizer"}
        self._settings = {name: plain(value) for name, value in settings.items()}

        self.lacking = _core.lacking_settings(core, json.dumps(self._settings))
        """What only transformers' loop can do."""
        key = "return_dict_in_generate"
        is_listed = isinstance(self.inputs.get(names[0]), str | list | tuple)
        self.returns_dict = bool(self._settings.get(key) if is_listed else self.setting(key))
        if self.returns_dict:
            self.lacking.append(key)
            self.full_logits |= any(map(self.setting, ("output_scores", "output_logits")))
        if names[0] not in self.inputs:
            self.inputs = {names[0]: self._start_of_text(names[0])} | self.inputs
        unused = [name for name in _OF_SAMPLING if rest.get(name) is not None]
        if unused and "do_sample" not in rest and not self.setting("do_sample"):
            warn(f"{unused[0]} changes nothing without do_sample=True.")

    def _configured(self) -> dict[str, Any]:
        if self._config is None:
            return {}
        if not hasattr(self._config, "to_dict"):
            raise InputError(
                f"generation_config is of type {type(self._config).__name__}.\n"
                "Give a GenerationConfig of transformers, or the settings by keyword."
            )
        return {name: value for name, value in self._config.to_dict().items() if value is not None}

    def _start_of_text(self, name: str) -> Any:
        if name != "input_ids" or (token := self.setting("bos_token_id")) is None:
            raise InputError("generate was given no prompt.\nGive text or tokens first.")
        return sys.modules["torch"].tensor([[token]]) if sys.modules.get("torch") else [[token]]

    def setting(self, name: str) -> Any:
        return self._settings.get(name, self._stored.get(name))

    @property
    def beams(self) -> int:
        return int(self.setting("num_beams") or 1)

    @property
    def returned(self) -> int:
        return int(self.setting("num_return_sequences") or 1)

    @property
    def stops(self) -> list[int]:
        tokens = self.setting("eos_token_id")
        return [tokens] if isinstance(tokens, int) else list(tokens or [])

    @property
    def filler(self) -> int:
        """What follows a sequence that has ended. transformers' beams take a pad of 0 for none."""
        pad = self.setting("pad_token_id")
        if pad is None or (pad == 0 and self.beams > 1):
            return next(iter(self.stops), 0)
        return int(pad)

    def refuse_chat(self) -> None:
        if self.template_variables:
            raise InputError("chat_template_kwargs needs a prompt of text.\nLeave it out.")

    def native_json(self) -> str:
        return json.dumps(self._settings | dict.fromkeys(self.lacking))

    def for_transformers(self, max_new_tokens: int | None) -> dict[str, Any]:
        arguments = self._keywords | {"generation_config": self._config, "streamer": self.streamer}
        if self.setting("max_new_tokens") is None and max_new_tokens is not None:
            arguments["max_new_tokens"] = max_new_tokens
        if self.setting("return_dict_in_generate") and not self.returns_dict:
            arguments["return_dict_in_generate"] = False
        return arguments
