"""A model of sentence-transformers as a module of the tokenizer's tensors."""

from typing import Any

import sentence_transformers
import torch

from burnish._errors import Unsupported
from burnish._hub.sentences import Sentences
from burnish._hub.stores import Store
from burnish._samples.axes import TOKEN_INPUTS
from burnish._sources.pretrained import checkpoint

_OUTPUTS = {
    "SentenceTransformer": "sentence_embedding",
    "SparseEncoder": "sentence_embedding",
    "CrossEncoder": "scores",
}
_PROBE = "The train from Paris arrives at noon."
_PROBE_TOLERANCE = 1e-3


class Embedder(torch.nn.Module):
    """The library's model takes and returns one dict, with all that it computed on the way.

    This also does what `encode` does after the tokenizer: it keeps a prompt out of a pooling that
    excludes it, and cuts the result to `truncate_dim`.
    """

    def __init__(self, model: Any, output: str, prompt_length: int) -> None:
        super().__init__()
        self.model = model
        self.output = output
        self.prompt_length = prompt_length
        self.length: int | None = getattr(model, "truncate_dim", None)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        features = {"input_ids": input_ids, "attention_mask": attention_mask}
        if token_type_ids is not None:
            features["token_type_ids"] = token_type_ids
        for step in self.model.children():
            if self.prompt_length and not getattr(step, "include_prompt", True):
                follows = attention_mask.cumsum(1) > self.prompt_length
                features["attention_mask"] = attention_mask * follows
            features = step(features)
        result = features[self.output]
        return {self.output: result[:, : self.length] if self.length else result}


def _prompt_length(tokenizer: Any, prompt: str) -> int:
    if not prompt:
        return 0
    tokens = tokenizer(prompt)["input_ids"]
    return len(tokens) - (tokens[-1] in tokenizer.all_special_ids)


def _ours(embedder: Embedder, prompt: str) -> torch.Tensor:
    texts = [prompt + _PROBE, *([_PROBE] if embedder.output == "scores" else [])]
    tokens = embedder.model.tokenizer(*texts, truncation=True, return_tensors="pt")
    result: torch.Tensor = embedder(**{n: tokens[n] for n in TOKEN_INPUTS if n in tokens})[
        embedder.output
    ]
    return result


def _theirs(model: Any, output: str) -> torch.Tensor:
    options = {"convert_to_tensor": True, "show_progress_bar": False}
    result: torch.Tensor = (
        model.predict([(_PROBE, _PROBE)], activation_fn=torch.nn.Identity(), **options)
        if output == "scores"
        else model.encode([_PROBE], **options)
    )
    return result.to_dense()


def open_embedder(store: Store, sentences: Sentences) -> Embedder:
    def refusal(reason: str) -> Unsupported:
        return Unsupported(
            f"{store.name} {reason}.\n"
            "Wrap it in a module that takes tensors, and give that or file.py:function."
        )

    if sentences.kind not in _OUTPUTS:
        raise refusal(f"is a {sentences.kind}, which gives no single embedding or score")
    model = getattr(sentence_transformers, sentences.kind)(
        store.location,
        device="cpu",
        model_kwargs={"dtype": torch.float32, "ignore_mismatched_sizes": True},
        **store.loading(),
    ).eval()
    if getattr(model, "tokenizer", None) is None:
        raise refusal("does not read text")
    prompt, output = sentences.prompt, _OUTPUTS[sentences.kind]
    embedder = Embedder(model, output, _prompt_length(model.tokenizer, prompt))

    # The library does not pass on what transformers found missing.
    backbone, folder = model.transformers_model, sentences.steps[0].folder
    missing = checkpoint.load(type(backbone), store, config=backbone.config, subfolder=folder)[1]
    checkpoint.require_unused(store, backbone, missing, lambda: _ours(embedder, prompt))

    with torch.no_grad():
        ours, theirs = _ours(embedder, prompt).flatten(), _theirs(model, output).flatten()
    if ours.shape != theirs.shape or (ours - theirs).norm() > _PROBE_TOLERANCE * theirs.norm():
        raise refusal("prepares a text by more than its prompt and its tokenizer")
    return embedder
