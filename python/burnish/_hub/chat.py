"""Prompts as an instruction model is served them: through its chat template."""

import functools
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
        config = read_config(side_files, "special_tokens_map.json")
        config |= read_config(side_files, "tokenizer_config.json")
        self._special = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        self._template = template

    @staticmethod
    def of(side_files: Mapping[str, Path]) -> "Chat | None":
        template = read_config(side_files, "tokenizer_config.json").get("chat_template")
        if "chat_template.jinja" in side_files:
            template = side_files["chat_template.jinja"].read_text(encoding="utf-8")
        return Chat(side_files, template) if template else None

    def _source(self, has_tools: bool) -> str:
        """A model may have several templates, by name."""
        named = self._template
        if isinstance(named, str):
            return named
        if isinstance(named, list):
            named = {entry["name"]: entry["template"] for entry in named}
        return str(named["tool_use" if has_tools and "tool_use" in named else "default"])

    def render(self, messages: Sequence[Mapping[str, Any]], /, **variables: Any) -> str:
        """The conversation with its special tokens, and with what asks the model to answer."""
        from burnish._hub.templates import compiled

        usual = {"tools": None, "documents": None, "add_generation_prompt": True}
        try:
            template = compiled(self._source(variables.get("tools") is not None))
            return template.render(usual | self._special | variables | {"messages": list(messages)})
        except Exception as error:  # A template may raise anything.
            raise InputError(
                f"the model's chat template refuses {messages!r:.80}: {first_line(error)}.\n"
                "Give conversations with the roles that it expects, or batches of tokens."
            ) from error

    @functools.cached_property
    def _ending(self) -> str:
        return self.render([{"role": "user", "content": _MARK}]).rpartition(_MARK)[2].strip()

    def asked(self, text: str, /, **variables: Any) -> str:
        """The text as a user's message, unless it is in the template's form already."""
        if self._ending and self._ending in text:
            return text
        return self.render([{"role": "user", "content": text}], **variables)

    def served(self, texts: Sequence[str]) -> list[str]:
        """A prompt or a conversation as the prompt with its special tokens, and any answer."""
        prompt, *answer = texts
        messages = conversation_in(prompt)
        if messages is None:
            return [self.asked(prompt), *answer]
        if len(messages) > 1 and messages[-1]["role"] == "assistant":
            content = messages.pop().get("content")
            answer = [content] if isinstance(content, str) else []
        return [self.render(messages), *answer]
