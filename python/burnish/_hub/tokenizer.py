"""Text as the tokens of a model that generates, and back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tokenizers

from burnish._errors import InputError, damaged
from burnish._hub.chat import Chat

Conversation = Sequence[Mapping[str, Any]]


def read_tokenizer(file: Path) -> tokenizers.Tokenizer:
    try:
        return tokenizers.Tokenizer.from_buffer(file.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged("the model's tokenizer.json cannot be read", error) from error


def require_unicode(text: str, subject: str) -> None:
    """No tokenizer takes half a surrogate pair."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{subject} is not valid Unicode at character {error.start}.\nGive it in UTF-8."
        ) from error


class Reader:
    """Takes the next tokens, and gives the text that they add.

    A token's text depends on those before it, so each piece is decoded after the one before.
    """

    def __init__(self, tokenizer: tokenizers.Tokenizer, before: Sequence[int]) -> None:
        self._decode = tokenizer.decode
        self._before = list(before)
        self._waiting: list[int] = []

    def __call__(self, tokens: Sequence[int], is_last: bool) -> str:
        self._waiting += tokens
        known = self._decode(self._before)
        piece: str = self._decode(self._before + self._waiting)[len(known) :]
        # The next token may complete a character.
        if not piece or (piece.endswith("\N{REPLACEMENT CHARACTER}") and not is_last):
            return ""
        self._before, self._waiting = self._waiting, []
        return piece


class Tokenizer:
    """The twin of the core's."""

    def __init__(self, side_files: Mapping[str, Path]) -> None:
        if "tokenizer.json" not in side_files:
            raise InputError(
                "text needs a tokenizer, and the package has none.\n"
                "Give tokens, or optimize the model with prompts of text."
            )
        self._tokenizer = read_tokenizer(side_files["tokenizer.json"])
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._chat = Chat.of(side_files)

    def encode(self, prompt: str | Conversation, chat: bool, /, **variables: Any) -> list[int]:
        template = self._chat if chat else None
        if template:
            ask: Any = template.asked if isinstance(prompt, str) else template.render
            prompt = ask(prompt, **variables)
        elif variables or not isinstance(prompt, str):
            raise InputError(
                "messages and chat_template_kwargs need a chat template, and "
                f"{'the model has none' if chat else 'chat is False'}.\nGive a plain string."
            )
        require_unicode(str(prompt), "the prompt")
        tokens: list[int] = self._tokenizer.encode(prompt, add_special_tokens=not template).ids
        return tokens

    def bare_tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def spell(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def reader(self, before: Sequence[int]) -> Reader:
        return Reader(self._tokenizer, before)
