"""The contenders of the generation benchmark. Each is opened in a process of its own."""

from pathlib import Path
from typing import Any, Protocol

import burnish

Tokens = list[int]

TRANSFORMERS, CTRANSLATE2, BURNISH = "transformers", "CTranslate2 int8", "Burnish"
DRAWN_TOKENS = 32
# No model gives this token. min_new_tokens would fix the length too, but adds work to each step.
NO_END = 2**30


class Generator(Protocol):
    def generate(self, prompt: Tokens, tokens: int, beams: int) -> int:
        """Returns how many new tokens there were."""

    def surprise(self, prompt: Tokens, following: Tokens) -> float:
        """The negative log-likelihood of what follows, summed."""


def load_source(hub_name: str) -> Any:
    import transformers

    encodes = transformers.AutoConfig.from_pretrained(hub_name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if encodes else transformers.AutoModelForCausalLM
    return kind.from_pretrained(hub_name, dtype="float32")


def draw_continuations(hub_name: str, texts: list[str]) -> list[tuple[Tokens, Tokens]]:
    import torch
    from transformers import AutoTokenizer

    model = load_source(hub_name)
    encodes = model.config.is_encoder_decoder
    tokenizer = AutoTokenizer.from_pretrained(hub_name, padding_side="right" if encodes else "left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    torch.manual_seed(1)
    drawn = model.generate(**inputs, do_sample=True, top_k=0, max_new_tokens=DRAWN_TOKENS)
    pairs = []
    rows = drawn[:, 1 if encodes else inputs["input_ids"].shape[1] :].tolist()
    for text, row in zip(texts, rows, strict=True):
        end = row.index(tokenizer.eos_token_id) if tokenizer.eos_token_id in row else len(row)
        pairs.append((tokenizer(text)["input_ids"], row[:end]))
    return pairs


class WithGenerate:
    """transformers' model, or a package."""

    def __init__(self, model: Any, encodes: bool) -> None:
        self._model = model
        self._encodes = encodes

    def _generate(self, prompt: Tokens, **settings: Any) -> Any:
        import torch

        tokens = torch.tensor([prompt])
        return self._model.generate(tokens, attention_mask=torch.ones_like(tokens), **settings)

    def generate(self, prompt: Tokens, tokens: int, beams: int) -> int:
        made = self._generate(prompt, max_new_tokens=tokens, eos_token_id=NO_END, num_beams=beams)
        return int(made.shape[1]) - (1 if self._encodes else len(prompt))

    def surprise(self, prompt: Tokens, following: Tokens) -> float:
        if not following:
            return 0.0
        known = 1 if self._encodes else len(prompt)
        result = self._generate(
            prompt,
            max_new_tokens=len(following),
            prefix_allowed_tokens_fn=lambda _, tokens: [following[len(tokens) - known]],
            return_dict_in_generate=True,
            output_logits=True,
        )
        steps = zip(result.logits, following, strict=True)
        return -sum(logits[0].log_softmax(-1)[token].item() for logits, token in steps)


class CTranslate2:
    def __init__(self, hub_name: str, folder: Path, encodes: bool, threads: int) -> None:
        import ctranslate2
        from transformers import AutoTokenizer

        kind = ctranslate2.Translator if encodes else ctranslate2.Generator
        self._model = kind(str(folder), compute_type="int8", intra_threads=threads)
        self._words = AutoTokenizer.from_pretrained(hub_name).convert_ids_to_tokens
        self._encodes = encodes

    def generate(self, prompt: Tokens, tokens: int, beams: int) -> int:
        batch = [self._words(prompt)]
        if self._encodes:
            lengths = {"min_decoding_length": tokens, "max_decoding_length": tokens}
            return len(
                self._model.translate_batch(batch, beam_size=beams, **lengths)[0].hypotheses[0]
            )
        lengths = {"min_length": tokens, "max_length": tokens, "include_prompt_in_result": False}
        return len(self._model.generate_batch(batch, beam_size=beams, **lengths)[0].sequences[0])

    def surprise(self, prompt: Tokens, following: Tokens) -> float:
        if self._encodes:
            (scored,) = self._model.score_batch([self._words(prompt)], [self._words(following)])
            return -sum(scored.log_probs[: len(following)])
        (scored,) = self._model.score_batch([self._words(prompt + following)])
        return -sum(scored.log_probs[len(prompt) - 1 :])


def convert(hub_name: str, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    if not (folder / "ctranslate2" / "model.bin").exists():
        converter = TransformersConverter(hub_name)
        converter.convert(str(folder / "ctranslate2"), quantization="int8", force=True)


def open_generator(kind: str, hub_name: str, folder: Path, threads: int) -> Generator:
    import torch
    from transformers import AutoConfig

    torch.set_num_threads(threads)
    encodes = AutoConfig.from_pretrained(hub_name).is_encoder_decoder
    if kind == TRANSFORMERS:
        return WithGenerate(load_source(hub_name), encodes)
    if kind == BURNISH:
        return WithGenerate(burnish.load(folder / "package"), encodes)
    return CTranslate2(hub_name, folder / "ctranslate2", encodes, threads)
