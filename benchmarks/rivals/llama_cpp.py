"""llama.cpp as a contender. Its Python package compiles it for this processor."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np

Tokens = list[int]

# By the model type of transformers.
ARCHITECTURES = {"gpt2": "GPT2", "llama": "LLAMA"}
LONGEST_TEXT = 1024


def _interleaved(weight: Any, heads: int) -> Any:
    """llama.cpp rotates neighbouring features, and transformers those half a head apart."""
    return weight.reshape(heads, 2, -1, weight.shape[-1]).swapaxes(1, 2).reshape(weight.shape)


def write_gguf(model: Any, file: Path) -> None:
    """In float32, and without a vocabulary, since it is only given tokens."""
    import gguf

    config = model.config
    architecture = gguf.MODEL_ARCH[ARCHITECTURES[config.model_type]]
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    is_llama = config.model_type == "llama"
    if is_llama:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    else:
        writer.add_feed_forward_length(4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach().numpy()
        if is_llama and ".q_proj." in name:
            weight = _interleaved(weight, config.num_attention_heads)
        elif is_llama and ".k_proj." in name:
            weight = _interleaved(weight, config.num_key_value_heads)
        elif not is_llama and ".c_" in name:
            weight = weight.T
        own = names.get_name(name, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(own, np.ascontiguousarray(weight))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(source: Path, file: Path, kind: str) -> None:
    import llama_cpp

    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(file), ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp could not write {file}")


class LlamaCpp:
    """Greedy only. The loop is in Python, and takes microseconds of each step."""

    def __init__(self, file: Path, words: int, threads: int) -> None:
        import llama_cpp

        self._api: Any = llama_cpp
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(
            bytes(file), llama_cpp.llama_model_default_params()
        )
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = LONGEST_TEXT
        settings.n_threads = settings.n_threads_batch = threads
        self._context = llama_cpp.llama_init_from_model(model, settings)
        self._words = words

    def _logits_after(self, tokens: Tokens, begins: bool = False) -> Any:
        api = self._api
        if begins:
            api.llama_memory_clear(api.llama_get_memory(self._context), False)
        given = (api.llama_token * len(tokens))(*tokens)
        if api.llama_decode(self._context, api.llama_batch_get_one(given, len(tokens))):
            raise RuntimeError("llama.cpp could not decode")
        return np.ctypeslib.as_array(api.llama_get_logits_ith(self._context, -1), (self._words,))

    def generate(self, prompt: Tokens, tokens: int, beams: int) -> int:
        made = [int(self._logits_after(prompt, begins=True).argmax())]
        while len(made) < tokens:
            made.append(int(self._logits_after(made[-1:]).argmax()))
        return len(made)

    def surprises(self, prompt: Tokens, following: Tokens) -> list[float]:
        surprises = []
        for given, token in zip([prompt, *([own] for own in following)], following, strict=False):
            logits = self._logits_after(given, begins=given is prompt).astype(np.float64)
            logits -= logits.max()
            surprises.append(float(np.log(np.exp(logits).sum()) - logits[token]))
        return surprises
