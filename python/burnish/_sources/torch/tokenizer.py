"""A model's tokenizer as side files."""

import json
from pathlib import Path
from typing import Any

from burnish._base.tensor_info import ValueInfo
from burnish._samples.axes import BATCH, TOKEN_INPUTS, TOKENS


def has_vocabulary(tokenizer: Any) -> bool:
    """For a folder without a tokenizer, transformers makes one of the special tokens alone."""
    return len(tokenizer) > len(tokenizer.all_special_ids)


def token_inputs(given: list[str], takes: list[str]) -> list[ValueInfo]:
    return [(n, "i64", (BATCH, TOKENS)) for n in TOKEN_INPUTS if n in given and n in takes]


def save_tokenizer(tokenizer: Any, scratch: Path, *, was_changed: bool = False) -> dict[str, Path]:
    """All its files. Many repositories hold only a vocabulary, from which it was built.

    A tokenizer's class builds the normalizer anew, so one that `was_changed` gets the plain class.
    """
    folder = scratch / "tokenizer"
    tokenizer.save_pretrained(folder, save_jinja_files=False)
    path = folder / "tokenizer_config.json"
    config = json.loads(path.read_bytes())
    # The class's own defaults are not saved, and the readers do not know the class.
    for key in ("padding_side", "truncation_side", "model_input_names"):
        config[key] = getattr(tokenizer, key)
    if was_changed:
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    path.write_text(json.dumps(config, indent=2))
    return {file.name: file for file in folder.iterdir() if file.is_file()}
