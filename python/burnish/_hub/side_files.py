"""The tokenizer and the settings that travel with a model. api/model_files.cpp is the twin."""

import posixpath
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from burnish._hub.stores import Store

SideFiles = dict[str, Path]

# The files of a group belong together, so they all come from one folder.
TOKENIZER = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("chat_template.jinja", "vocab.txt", "vocab.json", "merges.txt", "tokenizer.model"),
    *("spiece.model", "sentencepiece.bpe.model", "spm.model"),
)
SETTINGS = (
    ("config.json",),
    ("preprocessor_config.json", "processor_config.json"),
    ("sentence_bert_config.json",),
    ("config_sentence_transformers.json",),
)
GROUPS = (TOKENIZER, *SETTINGS)
# Without one of these that it has, a model is fed or judged in another way.
_DECISIVE = ("config.json", "tokenizer.json", "tokenizer_config.json", "preprocessor_config.json")


def side_files_of(
    store: Store, folder: str, groups: Sequence[Sequence[str]], *, certain: bool = False
) -> SideFiles:
    """From `folder`, or else from the nearest one above it.

    With `certain`, an outage that may hide one of the decisive files is an error.
    """
    places = [folder, *(str(above) for above in PurePosixPath(folder).parents)]
    found: SideFiles = {}
    for group in groups:
        for place in places:
            files = {name: posixpath.normpath(posixpath.join(place, name)) for name in group}
            own = {name: path for name, file in files.items() if (path := store.fetch(file))}
            if certain:
                store.require_known(file for name, file in files.items() if name in _DECISIVE)
            if own:
                found |= own
                break
    return found
