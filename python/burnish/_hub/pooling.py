"""A sentence model's ONNX file usually ends at the tokens' states. This adds the rest."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from burnish import _onnx
from burnish._base.files import stays_inside
from burnish._errors import Unsupported
from burnish._hub.sentences import Sentences
from burnish._hub.stores import Store

_EMBEDDING = "sentence_embedding"
_STATES = ("last_hidden_state", "token_embeddings")
_OLD_MODES = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}


class _Tail:
    """Its operators mean the same in every opset."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"{_EMBEDDING}/{len(self._graph.node)}"
        self._graph.node.append(onnx.helper.make_node(op, inputs, [output], **attributes))
        return output

    def constant(self, values: Any) -> str:
        return self.add("Constant", value=onnx.numpy_helper.from_array(np.array(values, np.int64)))

    def pool(self, mode: str, states: str) -> str:
        states = self.add("Cast", states, to=onnx.TensorProto.FLOAT)
        if mode == "cls":
            return self.add("Gather", states, self.constant(0), axis=1)
        mask = self.add("Cast", "attention_mask", to=onnx.TensorProto.FLOAT)
        shares = self.add("LpNormalization", mask, axis=1, p=1)
        rows = self.add("Reshape", shares, self.constant([0, 1, -1]))
        return self.add("Flatten", self.add("MatMul", rows, states))


def _mode(store: Store, sentences: Sentences, folder: str) -> str:
    settings = store.settings(f"{folder}/config.json")
    old = [key for key, value in settings.items() if key.startswith("pooling_mode_") and value]
    modes = np.ravel(settings.get("pooling_mode") or [_OLD_MODES.get(key, key) for key in old])
    if sentences.prompt and settings.get("include_prompt") is False:
        return "promptless"
    return "+".join(modes) or "unknown"


def with_pooling(store: Store, sentences: Sentences, file: str, path: Path, folder: Path) -> Path:
    """The model with a further output, in `folder`, unless it has that output already."""

    def refusal(lacking: str) -> Unsupported:
        return Unsupported(
            f"the ONNX file of {store.name} ends before the model's {lacking}.\nFor the whole "
            "model, Burnish needs its PyTorch weights and `pip install 'burnish[hub]'`; for that "
            f"file alone, give {store.name_of(file)}."
        )

    model = _onnx._read(path)
    outputs = {output.name: output for output in model.graph.output}
    length = sentences.settings.get("truncate_dim")
    if _EMBEDDING in outputs:
        if length:
            raise refusal("truncate_dim")
        return path
    kinds = [step.kind for step in sentences.steps[1:]]
    if sentences.kind == "CrossEncoder" and not kinds:
        return path
    states = next((name for name in _STATES if name in outputs), None)
    takes_mask = any(value.name == "attention_mask" for value in model.graph.input)
    if kinds not in (["Pooling"], ["Pooling", "Normalize"]) or not states or not takes_mask:
        raise refusal(", ".join(kinds) or "embedding")
    if (mode := _mode(store, sentences, sentences.steps[1].folder)) not in ("mean", "cls"):
        raise refusal(f"{mode} pooling")

    tail = _Tail(model.graph)
    embedding = tail.pool(mode, states)
    if "Normalize" in kinds:
        embedding = tail.add("LpNormalization", embedding, axis=1, p=2)
    if length:
        tail.add("Gather", embedding, tail.constant(range(length)), axis=1)
    model.graph.node[-1].output[0] = _EMBEDDING
    model.graph.output.append(
        onnx.helper.make_tensor_value_info(_EMBEDDING, onnx.TensorProto.FLOAT, [None, None])
    )
    for location in set(filter(stays_inside, _onnx.external_files(path))):
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        # The core refuses a symbolic link that leaves the model's folder.
        shutil.copyfile(path.parent / location, folder / location)
    _onnx._write(model, target := folder / path.name)
    return target
