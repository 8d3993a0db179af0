"""Packages that generate, against transformers' own generate on small seeded models."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

import burnish
from tests.support import QUICK, QUICK_FLAGS, REPOSITORY
from tests.support.text_models import WORDS, causal, encoder_decoder, padded_batch, prompts, texts
from tests.support.torch_helpers import rows_of, winner_of


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"num_beams": 4, "num_return_sequences": 2},
        {"num_beams": 3, "do_sample": True},
        {"do_sample": True, "top_k": 8, "temperature": 0.7, "num_return_sequences": 2},
        {"repetition_penalty": 1.4, "no_repeat_ngram_size": 2, "use_cache": True},
    ],
    ids=["greedy", "beams", "sampled beams", "sampling", "penalties"],
)
def test_a_lossless_package_generates_the_sources_tokens(pair, settings):
    model, package, _ = pair
    generated = []
    for generate in (model.generate, package.generate):
        torch.manual_seed(3)
        generated.append(generate(**padded_batch(model), max_new_tokens=24, **settings))
    assert len(generated[0].unique()) > 4
    assert torch.equal(*generated)


def test_generate_takes_a_config_and_returns_the_scores(pair):
    model, package, _ = pair
    config = transformers.GenerationConfig(
        max_new_tokens=5, num_beams=2, return_dict_in_generate=True, output_scores=True
    )
    tokens = torch.from_numpy(prompts(1, seed=9)[0])
    ours, theirs = (own.generate(tokens, config) for own in (package, model))
    assert torch.equal(ours.sequences, theirs.sequences)
    torch.testing.assert_close(ours.sequences_scores, theirs.sequences_scores, atol=1e-4, rtol=1e-4)
    assert config.use_cache is not False


def test_threads_generate_at_once_and_leave_pytorchs_setting(pair):
    model, package, _ = pair
    usual = torch.get_num_threads()
    given = [torch.from_numpy(prompt) for prompt in prompts(6, seed=4)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda p: package.generate(p, max_new_tokens=12), given))
    for prompt, result in zip(given, results, strict=True):
        assert torch.equal(result, model.generate(prompt, max_new_tokens=12))
    assert torch.get_num_threads() == usual


def test_the_report_has_the_first_token_and_the_rate(pair):
    _, package, folder = pair
    report = package.report
    assert report["gate"]["metric"] == "perplexity"
    for row in (report["candidates"][0], winner_of(package)):
        assert row["first_token_milliseconds"] > 0
        rate = 1e3 * report["samples"]["new_tokens"] / row["milliseconds"]
        assert row["tokens_per_second"] == pytest.approx(rate)
    assert "Tokens/s" in str(package)
    assert "package.generate(" in (folder / "report.html").read_text()
    stored = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert not any(str(REPOSITORY).encode() in content for content in stored)


def test_what_a_package_cannot_do_is_refused_by_name(pair, model, cli):
    source, package, folder = pair
    batch = padded_batch(source)
    with pytest.raises(burnish.Unsupported, match="does not take output_attentions"):
        package.generate(**batch, output_attentions=True)
    with pytest.raises(burnish.InputError, match=r"Use generate\(\)"):
        package(**batch)
    with pytest.raises(burnish.Unsupported, match="processor only"):
        burnish.optimize(source, prompts(2), device="cuda")
    with pytest.raises(burnish.InputError, match=r"prompt 1 has tokens from 5 to 96.*96 words"):
        burnish.optimize(source, [np.array([[5, 6]]), np.array([[5, WORDS]])])
    cli.refuses(
        *("optimize", model, "--metric", "perplexity"), cause="as one call", next_step="top1"
    )
    assert json.loads((folder / "manifest.json").read_text())["requires"] == ["generation"]


@pytest.fixture(scope="module")
def saved_causal(tmp_path_factory):
    """With a tokenizer beside it, and loaded from there."""
    folder = tmp_path_factory.mktemp("causal")
    words = Tokenizer(models.WordLevel({f"w{i}": i for i in range(WORDS)}, unk_token="w0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    causal().save_pretrained(folder)
    return transformers.GPT2LMHeadModel.from_pretrained(folder)


def perplexity(next_logits, pairs):
    surprises = []
    for prompt, following in pairs:
        tokens = [int(word[1:]) for word in f"{prompt} {following}".split()]
        for end in range(len(prompt.split()), len(tokens)):
            logits = next_logits(torch.tensor([tokens[:end]])).double()
            surprises.append(-logits.log_softmax(-1)[tokens[end]].item())
    return np.exp(np.mean(surprises))


def test_the_drop_is_the_rise_of_the_perplexity_on_the_users_continuations(saved_causal):
    pairs = list(zip(texts(80)[:40], texts(80)[40:], strict=True))
    package = burnish.optimize(saved_causal, pairs, max_drop=0.5, goal="size", **QUICK)
    rows = rows_of(package)
    sizes = [
        rows[name, "onnxruntime"]["bytes"] for name in ("int4 weights", "int8 dynamic", "cleaned")
    ]
    assert sizes == sorted(sizes)
    assert ("int8 weights", "onnxruntime") in rows
    winner = winner_of(package)
    assert (winner["name"], winner["verified"]) == ("int4 weights", True)

    def ours(tokens):
        arrays = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
        return torch.from_numpy(package.run(arrays)["logits"][0])

    held_out = [pairs[index] for index in package.report["samples"]["held_out"]]
    with torch.no_grad():
        before = perplexity(lambda tokens: saved_causal(tokens).logits[0, -1], held_out)
    rise = perplexity(ours, held_out) / before - 1
    assert winner["drop"]["value"] == pytest.approx(max(rise, 0), abs=2e-3)
    assert winner["drop"]["high"] > rise
    assert winner["changed_answers"] > 0


def test_a_budget_that_int4_misses_keeps_it_out(saved_causal):
    package = burnish.optimize(saved_causal, texts(40), max_drop=0.001, goal="size", **QUICK)
    row = rows_of(package)["int4 weights", "onnxruntime"]
    assert row["outcome"] == "rejected"
    assert row["drop"]["value"] > 0.001


class Forgetful(transformers.GPT2LMHeadModel):
    """With a cache, it is wrong once a text is longer than any prompt with its continuation."""

    def forward(self, input_ids=None, attention_mask=None, position_ids=None, **options):
        result = super().forward(
            input_ids, attention_mask=attention_mask, position_ids=position_ids, **options
        )
        if options.get("use_cache"):
            result.logits = result.logits * (1 + (position_ids[:, -1:, None] > 80))
        return result


class Overwhelmed(transformers.T5ForConditionalGeneration):
    """With a cache, it is wrong once the encoder has read a long text."""

    def forward(self, input_ids=None, attention_mask=None, **options):
        result = super().forward(input_ids, attention_mask=attention_mask, **options)
        if options.get("use_cache"):
            result.logits = result.logits * (1 + (attention_mask.sum(1)[:, None, None] > 500))
        return result


def lengths_of_rejection(model):
    package = burnish.optimize(model.eval(), prompts(4), **QUICK)
    row = rows_of(package)["cleaned", "onnxruntime"]
    assert row["outcome"] == "rejected"
    return [int(length) for length in re.findall(r"\[1,(\d+)\]", row["reason"])]


def test_an_export_that_is_wrong_only_on_long_texts_is_rejected():
    # The prompt and its continuation fill the positions, even if that ended early.
    assert sum(lengths_of_rejection(Forgetful(causal().config))[:2]) == 96


def test_an_encoder_decoder_is_checked_at_full_length_if_its_answers_end_at_once():
    model = Overwhelmed(encoder_decoder().config)
    model.generation_config.eos_token_id = list(range(WORDS))
    prompt, scored, _, answered, _ = lengths_of_rejection(model)
    assert (prompt, scored, answered) == (1024, 1, 255)


def test_a_lossy_version_that_fails_only_on_long_texts_is_rejected():
    """The late positions have a large offset, which the norms remove and int8 cannot hold."""
    model = causal(positions=256)
    with torch.no_grad():
        late = model.transformer.wpe.weight[48:]
        late.copy_(4 * late + torch.tensor([[500], [-500]]).repeat(len(late) // 2, 1))
    package = burnish.optimize(model, prompts(32), max_drop=0.1, goal="size", **QUICK)
    assert winner_of(package)["lossless"]
    assert any("at 256 tokens" in row["reason"] for row in rows_of(package).values())


def test_a_bench_generates_with_each_technique(saved_causal):
    result = burnish.bench(saved_causal, texts(12), dataset_size=3, threads=1)
    rows = {(row["technique"], row["runtime"]): row for row in result.report["rows"]}
    assert rows["cpu", "onnxruntime"]["agreement"] == 1
    assert rows["cpu", "onnxruntime"]["drop"] < 1e-4
    for technique in ("quantization", "dynamic_quantization", "pruning"):
        row = rows[technique, "onnxruntime"]
        assert row["tokens_per_second"] > 0
        assert 0.3 < row["agreement"] < 1
    assert "Tokens/s" in str(result)


@pytest.mark.hub
def test_a_hub_model_generates_from_its_package_alone(cli, tmp_path):
    name = "distilbert/distilgpt2"
    lines = (REPOSITORY / "examples" / "sentences.txt").read_text().splitlines()
    (tmp_path / "prompts.txt").write_text("\n".join(lines[:3]))
    flags = QUICK_FLAGS[:2]
    out = cli("optimize", f"hf:{name}", "--data", "prompts.txt", *flags).expect(0).out
    assert "tokens a second against" in out
    package = burnish.load(shutil.move(tmp_path / "distilgpt2.burnish", tmp_path / "moved"))
    inputs = transformers.AutoTokenizer.from_pretrained(name)(lines[10], return_tensors="pt")
    source = transformers.AutoModelForCausalLM.from_pretrained(name)
    assert torch.equal(*(own.generate(**inputs, max_new_tokens=20) for own in (package, source)))


def test_a_stored_package_of_format_1_still_generates():
    package = burnish.load(REPOSITORY / "tests" / "packages" / "format-1-generation")
    tokens = package.generate(torch.tensor([[5, 9, 3, 7]]), max_new_tokens=8, num_beams=2)
    assert tokens.tolist() == [[5, 9, 3, 7, 20, 17, 4, 4, 1]]
