"""Tiny models in the folders that transformers and sentence-transformers write."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

TEXTS = [
    *("The train from Paris reaches Lyon at noon", "the train reaches paris", "Lyon at noon"),
    *("noon", "from Lyon", "the Paris train at Lyon", "at noon the train", "The train"),
]
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_WORDS = [*_SPECIAL, *sorted({word for text in TEXTS for word in text.split()}), "lyon"]


def change_json(path: Path, **changes: Any) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def bert(kind: Any = transformers.BertForSequenceClassification, **options: Any) -> Any:
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(_WORDS) + 1, num_hidden_layers=1, initializer_range=0.2, **sizes
    )
    return kind(config, **options).eval()


def save_bert(
    folder: Path, kind: Any = transformers.BertForSequenceClassification, **options: Any
) -> tuple[Any, Any]:
    """The model and its cased tokenizer, which takes the options."""
    vocabulary = {word: number for number, word in enumerate(_WORDS)}
    tokenizer = transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False, **options)
    tokenizer.save_pretrained(folder)
    (model := bert(kind)).save_pretrained(folder)
    return model, tokenizer


def save_sentences(
    folder: Path,
    *,
    mode: str = "mean",
    prompt: str = "",
    include_prompt: bool = True,
    truncate_dim: int | None = None,
    do_lower_case: bool = False,
) -> Any:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    save_bert(folder / "base", transformers.BertModel)
    steps = [
        modules.Transformer(str(folder / "base"), do_lower_case=do_lower_case),
        modules.Pooling(16, mode, include_prompt),
        modules.Normalize(),
    ]
    prompts = {"prompts": {"query": prompt}, "default_prompt_name": "query"} if prompt else {}
    model = SentenceTransformer(
        modules=steps, truncate_dim=truncate_dim, local_files_only=True, **prompts
    )
    model.save(str(folder), create_model_card=False)
    change_json(folder / "sentence_bert_config.json", do_lower_case=do_lower_case)
    return model


class _FirstOutput(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Any, mask: Any, types: Any) -> Any:
        bias = (mask[:, None, None] - 1) * 1e4
        return self.model(input_ids=tokens, attention_mask=bias, token_type_ids=types)[0]


def save_onnx(folder: Path) -> Path:
    """Of the BERT in the folder, where an export for the hub puts it."""
    (architecture,) = json.loads((folder / "config.json").read_text())["architectures"]
    model = getattr(transformers, architecture).from_pretrained(folder, attn_implementation="eager")
    inputs = ["input_ids", "attention_mask", "token_type_ids"]
    (folder / "onnx").mkdir()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _FirstOutput(model).eval(),
            tuple(torch.ones(2, 5).long() for _ in inputs),
            path := folder / "onnx" / "model.onnx",
            input_names=inputs,
            output_names=["last_hidden_state" if architecture == "BertModel" else "logits"],
            dynamic_axes={name: {0: "batch", 1: "length"} for name in inputs},
            dynamo=False,
        )
    return path
