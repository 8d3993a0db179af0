"""A text file as samples, through the model's own tokenizer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Encoding, Tokenizer

from burnish import _core
from burnish._arrays import Arrays
from burnish._config import read_config
from burnish._errors import InputError, Unsupported, first_line, warn
from burnish._lines import read_lines
from burnish._package import TensorInfo, tensor_infos

_FIELDS: dict[str, Callable[[Encoding], Sequence[int]]] = {
    "input_ids": lambda encoding: encoding.ids,
    "attention_mask": lambda encoding: encoding.attention_mask,
    "token_type_ids": lambda encoding: encoding.type_ids,
    "position_ids": lambda encoding: range(len(encoding)),
}
# transformers writes 1e30 for a tokenizer without a limit.
_NO_LIMIT = 10**9
# These number their positions from the one after the padding token's.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")


def read_text(
    text: Path, side_files: Mapping[str, Path], inputs: "list[_core._ValueInfo]"
) -> _core.Samples:
    """A sample per line, each at its own length unless the model fixes one."""
    lines = read_lines(text)
    infos = tensor_infos(inputs)
    tokenizer = _load_tokenizer(text, side_files)
    if others := [info.name for info in infos if info.name not in _FIELDS]:
        raise Unsupported(
            f"{text}: a tokenizer does not give the model's input '{others[0]}'.\n"
            "Give the samples as an .npz with an array for each input."
        )
    limit = _set_lengths(tokenizer, side_files, _fixed_length(infos))
    cut: list[int] = []

    def batches() -> Iterator[Arrays]:
        for number, line in lines:
            encoding = tokenizer.encode(line)
            if encoding.overflowing:
                cut.append(number)
            yield {i.name: np.array([_FIELDS[i.name](encoding)], dtype=np.int64) for i in infos}

    samples = _core.spool(batches())
    if cut:
        warn(
            f"{text}: {len(cut)} of {len(lines)} lines had to be cut to the model's limit of "
            f"{limit} tokens; the first is line {cut[0]}."
        )
    return samples


def _load_tokenizer(text: Path, side_files: Mapping[str, Path]) -> Tokenizer:
    if "tokenizer.json" not in side_files:
        raise InputError(
            f"{text}: text needs a tokenizer, and the model has none.\n"
            "Put its tokenizer.json beside the model, or give the samples as an .npz."
        )
    try:
        return Tokenizer.from_buffer(side_files["tokenizer.json"].read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"the model's tokenizer.json cannot be read: {first_line(error)}.\n"
            "Copy or download that file again."
        ) from error


def _fixed_length(infos: Sequence[TensorInfo]) -> int | None:
    sizes = (info.shape[-1] for info in infos if info.shape)
    return next((size for size in sizes if isinstance(size, int)), None)


def _model_limit(side_files: Mapping[str, Path]) -> int | None:
    config = read_config(side_files, "config.json")
    positions = config.get("max_position_embeddings") or config.get("n_positions")
    if isinstance(positions, int) and config.get("model_type") in _OFFSET_POSITIONS:
        positions -= 2
    limits = (positions, read_config(side_files, "tokenizer_config.json").get("model_max_length"))
    return min((n for n in limits if isinstance(n, int) and 0 < n < _NO_LIMIT), default=None)


def _padding_id(tokenizer: Tokenizer, side_files: Mapping[str, Path]) -> int:
    ids = (
        (tokenizer.padding or {}).get("pad_id"),
        read_config(side_files, "config.json").get("pad_token_id"),
        tokenizer.token_to_id("[PAD]"),
        tokenizer.token_to_id("<pad>"),
    )
    return next((token for token in ids if isinstance(token, int)), 0)


def _set_lengths(
    tokenizer: Tokenizer, side_files: Mapping[str, Path], fixed: int | None
) -> int | None:
    """Replace the padding and truncation that the file stored. Returns the greatest length."""
    stored: int | None = (tokenizer.truncation or {}).get("max_length")
    limit = fixed or _model_limit(side_files) or stored
    if limit:
        tokenizer.enable_truncation(limit)
    if fixed:
        side = (tokenizer.padding or {}).get("direction", "right")
        tokenizer.enable_padding(
            direction=side, pad_id=_padding_id(tokenizer, side_files), length=fixed
        )
    else:
        tokenizer.no_padding()
    return limit
