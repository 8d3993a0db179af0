"""Text as a model's inputs, through its own tokenizer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError, Unsupported
from burnish._hub.chat import Chat, conversation_in
from burnish._hub.config import default_prompt, read_config
from burnish._hub.tokenizer import read_tokenizer
from burnish._readers.findings import Findings

_Field = Callable[[Encoding], Sequence[int]]
_FIELDS: dict[str, _Field] = {
    "input_ids": lambda encoding: encoding.ids,
    "attention_mask": lambda encoding: encoding.attention_mask,
    "token_type_ids": lambda encoding: encoding.type_ids,
    "position_ids": lambda encoding: (
        range(len(encoding))
        if encoding.attention_mask[:1] == [1]
        else [max(count - 1, 0) for count in accumulate(encoding.attention_mask)]
    ),
}
# A model that generates text takes the second of a pair on its own: as an answer with the special
# tokens, or as what follows the first.
_FOLLOWING = ("target", "continuation")
# transformers writes 1e30 for a tokenizer without a limit.
_NO_LIMIT = 10**9
_SIDES = ("left", "right")
# These number their positions from the one after the padding token's.
_OFFSET_POSITIONS = (
    *("altclip_text_model", "bridgetower_text_model", "camembert", "clap_text_model"),
    *("data2vec-text", "esm", "ibert", "layoutlmv3", "lilt", "longformer", "luke", "markuplm"),
    *("mpnet", "roberta", "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod"),
)


class Encoder:
    """Gives each sample its own length, unless the model fixes one."""

    def __init__(
        self,
        path: Path,
        side_files: Mapping[str, Path],
        inputs: Sequence[TensorInfo],
        findings: Findings,
    ) -> None:
        self._follows = next((info.name for info in inputs[2:] if info.name in _FOLLOWING), None)
        self._fields = _fields(path, [info for info in inputs if info.name != self._follows])
        self._tokenizer = _load_tokenizer(path, side_files)
        self._lowers = read_config(side_files, "sentence_bert_config.json").get("do_lower_case")
        self.asked: int | None = read_config(side_files, "preprocessing.json").get("max_length")
        fixed, padding = _fixed_length(inputs), _padding_id(self._tokenizer, side_files)
        self.limit = _set_lengths(self._tokenizer, side_files, fixed, self.asked, padding or 0)
        # By input, if texts of different lengths may share a batch.
        is_masked = padding is not None and "attention_mask" in self._fields
        self.padding = {"input_ids": padding or 0} if is_masked else None
        self.unknown: str | None = getattr(self._tokenizer.model, "unk_token", None)
        self.marks_subwords = bool(getattr(self._tokenizer.model, "continuing_subword_prefix", ""))
        self._windowed: Tokenizer | None = None
        self._first_position = _first_position(side_files)
        self._prompt = default_prompt(read_config(side_files, "config_sentence_transformers.json"))
        self._chat = Chat.of(side_files) if self._follows else None
        if self._chat:
            findings.notes.append("The prompts went through the model's chat template.")
            # The template's end tells the model to answer.
            if self.limit:
                self._tokenizer.enable_truncation(self.limit, direction="left")
        if fixed and padding is None and "attention_mask" not in self._fields:
            findings.doubt(
                "the tokenizer names no token to pad with, so the token 0 is used",
                "Give its pad_token in a tokenizer_config.json beside the tokenizer.",
                "The token that pads is a guess.",
            )

    def takes_conversation(self, cell: str) -> bool:
        return self._chat is not None and conversation_in(cell) is not None

    def encode(self, texts: Sequence[str]) -> tuple[Arrays, bool]:
        """A batch of one text or pair, and whether it was cut."""
        first, *others = self._chat.served(texts) if self._chat else texts
        return self._encode([self._prompt + first, *others])

    def _encode(self, texts: Sequence[str]) -> tuple[Arrays, bool]:
        if self._follows and len(texts) == 2:
            arrays, was_cut = self._encode(texts[:1])
            is_target = self._follows == "target"
            stands_alone = is_target or self._chat or not texts[1]
            text = texts[1] if stands_alone else " " + texts[1].lstrip(" ")
            tokens = self._tokenizer.encode(text, add_special_tokens=is_target and bool(text)).ids
            return arrays | {self._follows: np.array([tokens or [-1]], np.int64)}, was_cut
        (encoding,) = self.tokenize([texts], prompt="")
        return self.arrays(encoding), bool(encoding.overflowing)

    def tokenize(
        self, rows: Sequence[Sequence[str]], prompt: str | None = None, offsets: bool = False
    ) -> list[Encoding]:
        """Each text or pair, after that prompt or else the model's own."""
        special = self._tokenizer.num_special_tokens_to_add(any(row[1:] for row in rows))
        if self.limit and self.limit <= special:
            raise InputError(
                f"a length of {self.limit} leaves no room for text beside the tokenizer's "
                f"{special} special tokens.\nGive a greater --max-length."
            )
        inputs: list[Any] = []
        for first, *second in rows:
            texts = [(self._prompt if prompt is None else prompt) + first, *second]
            texts = [text.lower() for text in texts] if self._lowers else texts
            inputs.append(tuple(texts) if second else texts[0])
        # A batch starts the tokenizer's threads.
        if len(inputs) == 1:
            return [
                self._tokenizer.encode(
                    texts[0], texts[1] if second else None, add_special_tokens=not self._chat
                )
            ]
        encode = self._tokenizer.encode_batch if offsets else self._tokenizer.encode_batch_fast
        return list(encode(inputs, add_special_tokens=not self._chat))

    def windows(
        self, first: str, second: str, length: int, overlap: int, longest_first: int
    ) -> list[Encoding]:
        """A pair for each window of the second text. The lengths are in tokens."""
        if not self._windowed:
            windowed = Tokenizer.from_str(self._tokenizer.to_str())
            windowed.enable_truncation(length, stride=overlap, strategy="only_second")
            self._windowed = windowed
        alone = self._tokenizer.encode(first, add_special_tokens=False)
        offsets = list(compress(alone.offsets, alone.attention_mask))
        first = first[: offsets[longest_first][0]] if len(offsets) > longest_first else first
        encoding = self._windowed.encode(first, second)
        return [encoding, *encoding.overflowing]

    def arrays(self, encoding: Encoding) -> Arrays:
        """A batch of one."""
        arrays = {name: np.array([get(encoding)], np.int64) for name, get in self._fields.items()}
        if self._first_position and "position_ids" in arrays:
            counted = (arrays["position_ids"] + 1) * np.array(encoding.attention_mask, np.int64)
            arrays["position_ids"] = counted + self._first_position - 1
        return arrays

    def spool(
        self, path: Path, encoded: Iterable[tuple[int, Arrays, bool]]
    ) -> tuple[_core.Samples, list[int]]:
        """Takes each text's number, its batch of one, and whether it was cut.

        Also gives the numbers of those that were cut, unless the user asked for that length.
        """
        cut: list[int] = []

        def batches() -> Iterator[Arrays]:
            for number, arrays, was_cut in encoded:
                if was_cut and not self.asked:
                    cut.append(number)
                yield arrays

        samples = _core.spool(batches())
        if len(samples) == 0:
            raise InputError(f"{path}: the file has no text.\nWrite one sample a line.")
        return samples, cut

    def spell(self, tokens: list[str]) -> str:
        decoder = self._tokenizer.decoder
        return str(decoder.decode(tokens)) if decoder else " ".join(tokens)


def _fields(path: Path, inputs: Sequence[TensorInfo]) -> dict[str, _Field]:
    if len(inputs) == 1 and inputs[0].dtype in ("int32", "int64"):
        return {inputs[0].name: _FIELDS["input_ids"]}
    if other := next((info for info in inputs if info.name not in _FIELDS), None):
        takes_images = len(inputs) == 1 and len(other.shape or ()) == 4
        raise Unsupported(
            f"{path}: the file is read as text, but a tokenizer does not give the model's input "
            f"'{other.name}'.\n"
            + (
                "Give a folder of images, or an .npz."
                if takes_images
                else "Save an array for each input with numpy.savez, and give that .npz."
            )
        )
    return {info.name: _FIELDS[info.name] for info in inputs}


def _load_tokenizer(path: Path, side_files: Mapping[str, Path]) -> Tokenizer:
    if "tokenizer.json" not in side_files:
        raise InputError(
            f"{path}: text needs a tokenizer, and the model has none.\n"
            "Give its tokenizer.json as --tokenizer, or give the samples as an .npz."
        )
    return read_tokenizer(side_files["tokenizer.json"])


def _fixed_length(infos: Sequence[TensorInfo]) -> int | None:
    sizes = (info.shape[-1] for info in infos if info.shape)
    return next((size for size in sizes if isinstance(size, int)), None)


def _least(*limits: object) -> int | None:
    return min((n for n in limits if isinstance(n, int) and 0 < n < _NO_LIMIT), default=None)


def _first_position(side_files: Mapping[str, Path]) -> int:
    config = read_config(side_files, "config.json")
    if config.get("model_type") not in _OFFSET_POSITIONS:
        return 0
    padding = config.get("pad_token_id")
    return padding + 1 if isinstance(padding, int) else 2


def _positions(side_files: Mapping[str, Path]) -> int | None:
    config = read_config(side_files, "config.json")
    positions = _least(config.get("max_position_embeddings") or config.get("n_positions"))
    return positions and positions - _first_position(side_files)


def _padding_id(tokenizer: Tokenizer, side_files: Mapping[str, Path]) -> int | None:
    named = read_config(side_files, "tokenizer_config.json").get("pad_token")
    named = named.get("content") if isinstance(named, dict) else named
    ids = (
        tokenizer.token_to_id(named) if isinstance(named, str) else None,
        (tokenizer.padding or {}).get("pad_id"),
        read_config(side_files, "config.json").get("pad_token_id"),
        tokenizer.token_to_id("[PAD]"),
        tokenizer.token_to_id("<pad>"),
    )
    return next((token for token in ids if isinstance(token, int)), None)


def _side(configured: object, stored: Mapping[str, Any] | None) -> str:
    """tokenizer_config.json's comes first, as in transformers."""
    return str(configured if configured in _SIDES else (stored or {}).get("direction", "right"))


def _set_lengths(
    tokenizer: Tokenizer,
    side_files: Mapping[str, Path],
    fixed: int | None,
    asked: int | None,
    padding: int,
) -> int | None:
    """Replace the padding and truncation that the file stored. Returns the greatest length."""
    most = fixed or _positions(side_files)
    if asked and most and asked > most:
        raise InputError(
            f"--max-length is {asked}, but the model takes at most {most} tokens.\n"
            f"Give {most} or less."
        )
    settings = read_config(side_files, "tokenizer_config.json")
    usual = read_config(side_files, "sentence_bert_config.json").get("max_seq_length")
    if not usual and not fixed:
        usual = settings.get("model_max_length")
    stored: int | None = (tokenizer.truncation or {}).get("max_length")
    limit = asked or _least(most, usual) or stored
    if limit:
        side = _side(settings.get("truncation_side"), tokenizer.truncation)
        tokenizer.enable_truncation(limit, direction=side)
    if fixed:
        side = _side(settings.get("padding_side"), tokenizer.padding)
        tokenizer.enable_padding(direction=side, pad_id=padding, length=fixed)
    else:
        tokenizer.no_padding()
    return limit
