"""The engine's decoder and low-bit weights, on small seeded models of each family."""

import json
import re

import numpy as np
import pytest
import torch
import transformers

import burnish
from tests.support import ON_ENGINE
from tests.support.text_models import causal, encoder_decoder, padded_batch, prompts
from tests.support.torch_helpers import winner_of

SIZES = {"vocab_size": 2100, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}


def llama(words=2100, width=64):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        hidden_size=width,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=96,
        initializer_range=0.15,
        tie_word_embeddings=True,
        **SIZES | {"vocab_size": words},
    )
    return transformers.LlamaForCausalLM(config).eval()


def gpt_neo():
    torch.manual_seed(0)
    config = transformers.GPTNeoConfig(
        hidden_size=32,
        num_layers=2,
        num_heads=4,
        attention_types=[[["global", "local"], 1]],
        window_size=8,
        max_position_embeddings=96,
        initializer_range=0.15,
        **SIZES,
    )
    return transformers.GPTNeoForCausalLM(config).eval()


def bart():
    torch.manual_seed(0)
    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 64}
    halves = {
        f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()
    }
    config = transformers.BartConfig(
        d_model=32, max_position_embeddings=96, init_std=0.3, **halves, **SIZES
    )
    return transformers.BartForConditionalGeneration(config).eval()


def kernels_of(package):
    return json.dumps(burnish.profile(package).report)


@pytest.mark.parametrize("make", [causal, encoder_decoder, llama, gpt_neo, bart])
def test_each_family_decodes_on_a_paged_cache(make):
    model = make()
    package = burnish.optimize(model, prompts(12), **ON_ENGINE)
    assert winner_of(package)["runtime"] == "burnish"
    assert "CachedAttention" in kernels_of(package)
    for beams in (1, 4):
        settings = {**padded_batch(model), "max_new_tokens": 40, "num_beams": beams}
        assert torch.equal(package.generate(**settings), model.generate(**settings))


def served_logits(package, prompt, **settings):
    seen = []

    def record(_, logits):
        seen.append(logits[0].clone())
        return logits

    package.generate(prompt, max_new_tokens=1, logits_processor=[record], **settings)
    return seen[0]


def test_low_bit_weights_read_less_and_hold_the_budget_on_fresh_prompts():
    model = llama(words=20_000, width=128)
    package = burnish.optimize(model, prompts(48), max_drop=0.1, **ON_ENGINE)
    assert re.fullmatch(r"[\d.]+-bit weights, \d-bit shortlist", winner_of(package)["name"])
    step = burnish.cost(package).to_dict()["phases"][-1]
    assert 3 / 8 < step["bytes_read"] / model.num_parameters() < 7 / 8

    divergences = []
    for prompt in map(torch.from_numpy, prompts(32, seed=9)):
        theirs = model(prompt).logits[0, -1].log_softmax(-1).detach()
        ours = served_logits(package, prompt)
        divergences.append((theirs.exp() * (theirs - ours.log_softmax(-1))).sum().item())
    assert 0.005 < np.mean(divergences) < 0.1

    # Only the shortlist's words are scored as they all are on request.
    listed = ours == served_logits(package, prompt, full_logits=True)
    assert 128 <= listed.sum() < 140
    assert listed[ours.argmax()]
