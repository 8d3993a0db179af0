"""The contenders of the generation benchmark. Each is opened in a process of its own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import burnish
from benchmarks.harness.comparison import BURNISH
from benchmarks.rivals import llama_cpp
from benchmarks.rivals.llama_cpp import Tokens

TRANSFORMERS, CTRANSLATE2 = "transformers", "CTranslate2 int8"
LLAMA_CPP = {"llama.cpp Q8_0": "Q8_0", "llama.cpp Q4_K_M": "Q4_K_M"}
DRAWN_TOKENS = 32
# No model gives this token. min_new_tokens would fix the length too, but adds work to each step.
NO_END = 2**30


class Generator(Protocol):
    def generate(self, prompt: Tokens, tokens: int, beams: int) -> int:
        """Returns how many new tokens there were."""

    def surprises(self, prompt: Tokens, following: Tokens) -> list[float]:
        """The negative log-likelihood of each token that follows."""


@dataclass(frozen=True)
class Drawn:
    plain: Tokens  # the text, without a chat template
    prompt: Tokens  # as the model is served it
    following: Tokens
    surprises: list[float]  # the source's


def load_source(hub_name: str) -> Any:
    import transformers

    encodes = transformers.AutoConfig.from_pretrained(hub_name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if encodes else transformers.AutoModelForCausalLM
    return kind.from_pretrained(hub_name, dtype="float32")


def draw_continuations(hub_name: str, texts: list[str]) -> list[Drawn]:
    """From the source's whole distribution, up to and with its stop token."""
    import torch
    from transformers import AutoTokenizer

    model = load_source(hub_name)
    encodes = model.config.is_encoder_decoder
    tokenizer = AutoTokenizer.from_pretrained(hub_name, padding_side="right" if encodes else "left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    plain = prompts = tokenizer(texts)["input_ids"]
    if tokenizer.chat_template:
        chats = [[{"role": "user", "content": text}] for text in texts]
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    torch.manual_seed(1)
    result = model.generate(
        **tokenizer.pad({"input_ids": prompts}, return_tensors="pt"),
        do_sample=True,
        top_k=0,
        top_p=1.0,
        temperature=1.0,
        max_new_tokens=DRAWN_TOKENS,
        return_dict_in_generate=True,
        output_logits=True,
    )
    rows = result.sequences[:, -len(result.logits) :]
    scores = -model.compute_transition_scores(
        result.sequences, result.logits, normalize_logits=True
    )
    drawn = []
    for text, prompt, row, own in zip(plain, prompts, rows.tolist(), scores.tolist(), strict=True):
        end = row.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in row else len(row)
        drawn.append(Drawn(text, prompt, row[:end], own[:end]))
    return drawn


class WithGenerate:
    """transformers' model, or a package."""

    def __init__(self, model: Any, encodes: bool) -> None:
        self._model = model
        self._encodes = encodes

    def _generate(self, prompt: Tokens, **settings: Any) -> Any:
        import torch

        tokens = torch.tensor([prompt])
        mask = torch.ones_like(tokens)
        return self._model.generate(tokens, attention_mask=mask, do_sample=False, **settings)

    def generate(self, prompt: Tokens, tokens: int, beams: int) -> int:
        made = self._generate(prompt, max_new_tokens=tokens, eos_token_id=NO_END, num_beams=beams)
        return int(made.shape[1]) - (1 if self._encodes else len(prompt))

    def surprises(self, prompt: Tokens, following: Tokens) -> list[float]:
        """Of the logits that it serves with. `output_logits` would give a package's full ones."""
        surprises: list[float] = []

        def force(_: Any, logits: Any) -> Any:
            token = following[len(surprises)]
            surprises.append(-logits[0].log_softmax(-1)[token].item())
            logits[0, token] = logits.max() + 1
            return logits

        self._generate(prompt, max_new_tokens=len(following), logits_processor=[force])
        return surprises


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

    def surprises(self, prompt: Tokens, following: Tokens) -> list[float]:
        if self._encodes:
            (scored,) = self._model.score_batch([self._words(prompt)], [self._words(following)])
            return [-own for own in scored.log_probs[: len(following)]]
        (scored,) = self._model.score_batch([self._words(prompt + following)])
        return [-own for own in scored.log_probs[len(prompt) - 1 :]]


def convert(kind: str, hub_name: str, folder: Path) -> None:
    if kind in LLAMA_CPP and not (file := folder / f"{LLAMA_CPP[kind]}.gguf").exists():
        llama_cpp.write_gguf(load_source(hub_name), whole := folder / "F32.gguf")
        llama_cpp.quantize(whole, file, LLAMA_CPP[kind])
        whole.unlink()
    if kind == CTRANSLATE2 and not (folder / "ctranslate2" / "model.bin").exists():
        from ctranslate2.converters import TransformersConverter

        converter = TransformersConverter(hub_name)
        converter.convert(str(folder / "ctranslate2"), quantization="int8", force=True)


def open_generator(kind: str, hub_name: str, folder: Path, threads: int) -> Generator:
    import torch
    from transformers import AutoConfig

    torch.set_num_threads(threads)
    config = AutoConfig.from_pretrained(hub_name)
    encodes = config.is_encoder_decoder
    if kind == TRANSFORMERS:
        return WithGenerate(load_source(hub_name), encodes)
    if kind == BURNISH:
        return WithGenerate(burnish.load(folder / "package"), encodes)
    if kind in LLAMA_CPP:
        return llama_cpp.LlamaCpp(folder / f"{LLAMA_CPP[kind]}.gguf", config.vocab_size, threads)
    return CTranslate2(hub_name, folder / "ctranslate2", encodes, threads)
