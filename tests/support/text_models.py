"""Tiny seeded models that generate text, with their prompts and tokenizers."""

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

WORDS = 96
_TEMPLATE = (
    "{% for m in messages %}{{ 'w2' if m.role == 'user' else 'w3' }} {{ m.content }} w4 "
    "{% endfor %}{% if add_generation_prompt %}w3{% endif %}"
)


def causal(positions=96):
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=WORDS,
        n_positions=positions,
        n_embd=64,
        n_layer=2,
        n_head=4,
        initializer_range=0.15,
        bos_token_id=1,
        eos_token_id=1,
        pad_token_id=0,
    )
    return transformers.GPT2LMHeadModel(config).eval()


def encoder_decoder():
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=WORDS,
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=1,
        num_heads=4,
        initializer_factor=2.0,
        decoder_start_token_id=0,
    )
    return transformers.T5ForConditionalGeneration(config).eval()


def prompts(count, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.integers(2, WORDS, (1, generator.integers(3, 9))) for _ in range(count)]


def texts(count):
    return [" ".join(f"w{token}" for token in prompt[0]) for prompt in prompts(count)]


def padded_batch(model):
    tokens = torch.randint(2, WORDS, (3, 6), generator=torch.Generator().manual_seed(5))
    mask = (torch.arange(6) < torch.tensor([[6], [2], [4]])).long()
    mask = mask if model.config.is_encoder_decoder else mask.flip(1)
    return {"input_ids": tokens * mask, "attention_mask": mask}


def word_tokenizer(model):
    """Token N is "wN". A causal model's has a chat template, and an encoder's adds an end."""
    vocabulary = {"<pad>": 0, "</s>": 1} | {f"\u2581w{i}": i for i in range(2, WORDS)}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<pad>"))
    words.pre_tokenizer, words.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    encodes = model.config.is_encoder_decoder
    if encodes:
        words.post_processor = processors.TemplateProcessing(
            "$A </s>", special_tokens=[("</s>", 1)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        eos_token="</s>",
        chat_template=None if encodes else _TEMPLATE,
    )
