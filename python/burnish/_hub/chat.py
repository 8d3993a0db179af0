"""Prompts as an instruction model is served them: through its chat template."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from burnish._errors import InputError, first_line
from burnish._hub.config import read_config

_MARK = "burnish-message"


def is_conversation(value: object) -> bool:
    return (
        isinstance(value, list | tuple)
        and bool(value)
        and all(isinstance(message, Mapping) and "role" in message for message in value)
    )


def conversation_in(text: str) -> list[dict[str, Any]] | None:
    """A table's cell holds one as JSON."""
    try:
        value = json.loads(text) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return value if is_conversation(value) else None


class Chat:
    def __init__(self, side_files: Mapping[str, Path], template: Any) -> None:
        import transformers

        config = read_config(side_files, "special_tokens_map.json")
        config |= read_config(side_files, "tokenizer_config.json")
        special = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        self._tokenizer: Any = transformers.PreTrainedTokenizerFast(  # type: ignore[no-untyped-call]
            tokenizer_file=str(side_files["tokenizer.json"]), chat_template=template, **special
        )
        self._ending = self._render([{"role": "user", "content": _MARK}]).rpartition(_MARK)[2]

    @staticmethod
    def of(side_files: Mapping[str, Path]) -> "Chat | None":
        template = read_config(side_files, "tokenizer_config.json").get("chat_template")
        if "chat_template.jinja" in side_files:
            template = side_files["chat_template.jinja"].read_text(encoding="utf-8")
        return Chat(side_files, template) if template else None

    def _render(self, messages: list[dict[str, Any]]) -> str:
        try:
            text = self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True
            )
        except Exception as error:  # A template may raise anything.
            raise InputError(
                f"the model's chat template refuses {messages!r:.80}: {first_line(error)}.\n"
                "Give conversations with the roles that it expects, or batches of tokens."
            ) from error
        return str(text)

    def served(self, texts: Sequence[str]) -> list[str]:
        """A prompt or a conversation as the prompt with its special tokens, and any answer."""
        prompt, *answer = texts
        messages = conversation_in(prompt)
        if messages is None:
            if (ending := self._ending.strip()) and ending in prompt:
                return list(texts)
            messages = [{"role": "user", "content": prompt}]
        elif len(messages) > 1 and messages[-1]["role"] == "assistant":
            content = messages.pop().get("content")
            answer = [content] if isinstance(content, str) else []
        return [self._render(messages), *answer]
