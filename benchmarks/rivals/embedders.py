"""The contenders of the embedding benchmark: each goes from strings to vectors."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import burnish
from benchmarks.harness.comparison import BURNISH
from benchmarks.rivals.older import prefer_older_libraries

ONNX, OPENVINO = "sentence-transformers, ONNX int8", "sentence-transformers, OpenVINO int8"
FASTEMBED, SOURCE = "fastembed, int8", "sentence-transformers, PyTorch"
Encoder = Callable[[list[str]], Any]
_ONNX_FILE, _OPENVINO_FILE = "onnx/model_int8.onnx", "openvino/openvino_model_int8.xml"


def convert(hub_name: str, folder: Path, texts: list[str]) -> None:
    """The library would calibrate OpenVINO's on a data set of the hub. NNCF does on `texts`."""
    if (folder / _OPENVINO_FILE).exists():
        return
    prefer_older_libraries()
    import nncf
    import openvino
    import sentence_transformers

    model = sentence_transformers.SentenceTransformer(hub_name, backend="onnx")
    model.save(str(folder))
    kind = "avx512_vnni" if "avx512_vnni" in Path("/proc/cpuinfo").read_text() else "avx2"
    sentence_transformers.export_dynamic_quantized_onnx_model(
        model, kind, str(folder), file_suffix="int8"
    )
    feeds = [dict(model.tokenizer([text], truncation=True, return_tensors="np")) for text in texts]
    quantized = nncf.quantize(
        openvino.Core().read_model(folder / "onnx" / "model.onnx"),
        nncf.Dataset(feeds),
        subset_size=len(feeds),
        model_type=nncf.ModelType.TRANSFORMER,
    )
    openvino.save_model(quantized, folder / _OPENVINO_FILE, compress_to_fp16=False)


def _fastembed(folder: Path, threads: int, batch: int) -> Encoder:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        "local/model", PoolingType.MEAN, True, ModelSource(hf="local/model"), 0, _ONNX_FILE
    )
    model = TextEmbedding("local/model", threads=threads, specific_model_path=str(folder))
    # Left alone, it may cut texts at a shorter length that the tokenizer was last used with.
    limit = json.loads((folder / "tokenizer_config.json").read_text())["model_max_length"]
    model.model.tokenizer.enable_truncation(limit)
    model.model.tokenizer.enable_padding()

    def encode(texts: list[str]) -> Any:
        """It does not sort by length itself."""
        order = np.argsort([len(text) for text in texts])
        vectors = list(model.embed([texts[n] for n in order], batch_size=batch))
        return np.stack(vectors)[np.argsort(order)]

    return encode


def open_encoder(kind: str, hub_name: str, folder: Path, threads: int, batch: int) -> Encoder:
    if kind == BURNISH:
        return burnish.load(folder / "package").encode
    prefer_older_libraries()
    if kind == FASTEMBED:
        return _fastembed(folder / "rivals", threads, batch)
    import torch
    from sentence_transformers import SentenceTransformer

    # Its pooling's threads would spin on the runtime's cores.
    torch.set_num_threads(threads if kind == SOURCE else 1)
    if kind == SOURCE:
        return SentenceTransformer(hub_name).encode
    backend, file = ("onnx", _ONNX_FILE) if kind == ONNX else ("openvino", _OPENVINO_FILE)
    model = SentenceTransformer(
        str(folder / "rivals"), backend=backend, model_kwargs={"file_name": file}
    )
    return lambda texts: model.encode(texts, batch_size=batch)
