"""What a tokenizer returns that the samples lack, and whether the module's answer depends on it."""

import dataclasses

import numpy as np

from burnish._base.arrays import Array, Arrays
from burnish._base.calls import Parameters
from burnish._base.trees import Leaf
from burnish._inspection.stateless import are_same
from burnish._sources.torch.flat import Flat

# With the value that usually stands for their absence.
_TOKENIZERS = {"attention_mask": 1, "token_type_ids": 0, "special_tokens_mask": 0}
_TOKENIZERS |= {"length": 0, "offset_mapping": 0, "overflow_to_sample_mapping": 0}


def spare_arguments(flat: Flat, example: Arrays, parameters: Parameters) -> dict[str, int | None]:
    """As `Arguments.spare`. One that always changes the answer is not among them."""
    ids = example.get(getattr(flat.arguments.trees.get("input_ids"), "name", ""))
    if ids is None:
        return {}
    expected = flat.repeatably(example)

    def changes_nothing(values: dict[str, Array]) -> bool:
        trees = flat.arguments.trees | {name: Leaf(name) for name in values}
        arguments = dataclasses.replace(flat.arguments, trees=trees)
        wider = Flat(flat.model, arguments, flat.input_names, flat.result, flat.written)
        return are_same(wider.repeatably(example | values), expected)

    def are_ignored(names: list[str]) -> bool:
        stripes = np.resize(np.array([1, 0, 0], ids.dtype), ids.shape)
        return all(changes_nothing(dict.fromkeys(names, each)) for each in (stripes, 1 - stripes))

    absent = [name for name in _TOKENIZERS if name not in flat.arguments.trees]
    taken = [name for name in absent if parameters.more_named or name in parameters.named]
    unnamed = [name for name in taken if name not in parameters.named]
    if unnamed and are_ignored(unnamed):
        taken = [name for name in taken if name not in unnamed]
    spare: dict[str, int | None] = {name: None for name in absent if name not in taken}
    # A module that takes no mask would read the padding as text.
    if "attention_mask" in absent and "attention_mask" not in [*taken, *unnamed]:
        spare["attention_mask"] = 1
    for name in taken:
        if are_ignored([name]):
            spare[name] = None
        elif changes_nothing({name: np.full_like(ids, _TOKENIZERS[name])}):
            spare[name] = _TOKENIZERS[name]
    return spare
