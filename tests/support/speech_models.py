"""A tiny seeded Whisper with a window of two seconds, and speech from espeak-ng."""

import subprocess

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

END = 60
_SPECIAL = ("endoftext", "startoftranscript", "en", "de", "fr", "translate", "transcribe")
_TOKENS = {f"<|{name}|>": END + n for n, name in enumerate((*_SPECIAL, "notimestamps"))}
_POSITIONS = 100


def save_whisper(folder):
    """Returns the model and its feature extractor. Token N is the word "wN"."""
    torch.manual_seed(0)
    special = {"decoder_start_token_id": END + 1, "begin_suppress_tokens": [5, END]}
    special |= dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), END)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    config = transformers.WhisperConfig(
        vocab_size=END + len(_TOKENS) + _POSITIONS + 1,
        num_mel_bins=16,
        d_model=32,
        max_source_positions=_POSITIONS,
        max_target_positions=40,
        init_std=0.3,
        tie_word_embeddings=False,
        **{f"{part}_{name}": n for part in ("encoder", "decoder") for name, n in sizes.items()},
        **special,
    )
    model = transformers.WhisperForConditionalGeneration(config).eval()
    # Or there would be a timestamp after every word, and no end.
    model.proj_out.weight.data[: END + 1] *= 1.6
    model.generation_config = transformers.GenerationConfig(
        max_length=40,
        suppress_tokens=[7, *range(END + 1, END + len(_SPECIAL))],
        is_multilingual=True,
        lang_to_id={f"<|{code}|>": _TOKENS[f"<|{code}|>"] for code in ("en", "de", "fr")},
        task_to_id={task: _TOKENS[f"<|{task}|>"] for task in ("translate", "transcribe")},
        forced_decoder_ids=[[1, None], [2, _TOKENS["<|transcribe|>"]]],
        no_timestamps_token_id=_TOKENS["<|notimestamps|>"],
        max_initial_timestamp_index=10,
        **special,
    )
    model.save_pretrained(folder)
    words = Tokenizer(
        models.WordLevel({f"\u2581w{i}": i for i in range(END)} | _TOKENS, "\u2581w0")
    )
    words.pre_tokenizer, words.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    extractor = transformers.WhisperFeatureExtractor(feature_size=16, chunk_length=2)
    extractor.save_pretrained(folder)
    return model, extractor


def speak(text, path, voice="en-us"):
    """Writes a WAV file, at 22,050 Hz."""
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, text], check=True)
    return path
