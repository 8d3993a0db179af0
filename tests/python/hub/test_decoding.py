"""The core's decoding loop and the text around it, against transformers."""

import json
import random
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import burnish
from burnish._hub import tokenizer as codec
from burnish._hub.chat import Chat
from tests.support import REPOSITORY
from tests.support.text_models import WORDS, padded_batch, word_tokenizer

STORED = REPOSITORY / "tests" / "packages" / "format-1-generation"
MESSAGES = [
    {"role": "user", "content": "w5 w6"},
    {"role": "assistant", "content": "w7"},
    {"role": "user", "content": "w8 w9 w30"},
]


@pytest.fixture
def native_only(monkeypatch):
    monkeypatch.setitem(sys.modules, "burnish._package.transformers_loop", None)
    monkeypatch.delattr("burnish._package.transformers_loop", raising=False)


@pytest.fixture(autouse=True)
def one_thread():
    """On models this small, PyTorch's threads only wait for each other."""
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(usual)


def drawn_settings(seed, common):
    """`common` are tokens that the model does generate, so that the rules about them matter."""
    draw = random.Random(seed)
    beams, samples = draw.choice([1, 1, 2, 3, 5]), seed % 3 == 0
    settings = {"num_beams": beams, "do_sample": samples}
    settings |= draw.choice([{"max_new_tokens": draw.randint(3, 12)}, {"max_length": 13}])
    choices = {
        "eos_token_id": draw.sample(common, draw.randint(1, 3)),
        "pad_token_id": 2,
        "repetition_penalty": draw.choice([0.7, 1.5]),
        "no_repeat_ngram_size": draw.randint(1, 3),
        "bad_words_ids": [draw.choices(common, k=size) for size in (1, 2, 2, 2, 3)],
        "suppress_tokens": draw.sample(common, 2),
        "begin_suppress_tokens": draw.sample(common, 5),
        "forced_bos_token_id": 3,
        "forced_eos_token_id": 4,
        "renormalize_logits": True,
        **draw.choice([{"min_new_tokens": 3}, {"min_length": 9}]),
    }
    if beams > 1:
        choices["length_penalty"] = draw.choice([-1.0, 0.0, 0.6, 2.0])
        choices["early_stopping"] = draw.choice([True, "never"])
    if beams > 1 or samples:
        choices["num_return_sequences"] = 2
    if samples:
        choices |= {"temperature": 0.8, "top_k": draw.choice([0, 12]), "top_p": 0.9, "min_p": 0.02}
    odds = {"eos_token_id": 0.8, "early_stopping": 0.6, "length_penalty": 0.6}
    return settings | {n: value for n, value in choices.items() if draw.random() < odds.get(n, 0.3)}


@pytest.mark.filterwarnings("ignore:Unfeasible length")
@pytest.mark.parametrize("seeds", [range(30), range(30, 500)], ids=["some", "many"])
@pytest.mark.usefixtures("native_only")
def test_drawn_settings_give_the_tokens_of_transformers(pair, seeds):
    model, package, _ = pair
    batch = padded_batch(model)
    usual = model.generate(**batch, max_new_tokens=8, num_beams=4, num_return_sequences=4)[:, -8:]
    common = usual.flatten().bincount(minlength=WORDS).argsort(descending=True).tolist()
    common = [token for token in common if token > 4][:8]
    for seed in seeds:
        settings = drawn_settings(seed, common)
        results = []
        for own in (model, package):
            torch.manual_seed(seed)
            results.append(own.generate(**batch, **settings).tolist())
        assert results[1] == results[0], (seed, settings)


@pytest.mark.filterwarnings("ignore:Using the model-agnostic default")
@pytest.mark.usefixtures("native_only")
def test_tokens_come_back_as_they_were_given(pair):
    model, package, _ = pair
    batch = padded_batch(model)
    want = model.generate(**batch, max_new_tokens=6)
    arrays = package.generate(**{n: t.numpy() for n, t in batch.items()}, max_new_tokens=6)
    assert isinstance(arrays, np.ndarray)
    assert arrays.tolist() == want.tolist()

    rows = [row[row != 0].tolist() for row in batch["input_ids"]]
    alone = [model.generate(torch.tensor([row]), max_new_tokens=6)[0].tolist() for row in rows]
    assert package.generate(rows, max_new_tokens=6) == alone
    assert package.generate(rows[1], max_new_tokens=6) == alone[1]
    assert list(package.generate(rows[1], max_new_tokens=6, stream=True)) == alone[1][-6:]
    extra = (
        {"decoder_input_ids": torch.tensor([[7]] * 3)} if model.config.is_encoder_decoder else {}
    )
    ours, theirs = (own.generate(batch["input_ids"], **extra) for own in (package, model))
    assert torch.equal(ours, theirs)


@pytest.mark.usefixtures("native_only")
def test_a_seed_repeats_the_draws(pair):
    _, package, _ = pair
    drawn = [
        package.generate([5, 6], do_sample=True, min_new_tokens=20, seed=seed)
        for seed in (1, 1, 2, None, None)
    ]
    assert drawn[0] == drawn[1]
    assert len(set(map(tuple, drawn))) == 4


class Recorder(list):
    def put(self, tokens):
        self.append(tokens.tolist())

    def end(self):
        self.append("end")


@pytest.mark.usefixtures("native_only")
def test_a_streamer_is_given_what_transformers_gives_it(pair):
    model, package, _ = pair
    batch = padded_batch(model)
    stop = model.generate(**batch, max_new_tokens=2)[0, -1].item()
    ours, theirs = Recorder(), Recorder()
    package.generate(**batch, max_new_tokens=5, eos_token_id=stop, streamer=ours)
    model.generate(**batch, max_new_tokens=5, eos_token_id=stop, streamer=theirs)
    assert ours == theirs


def test_what_the_loop_lacks_goes_to_transformers(pair):
    model, package, _ = pair
    tokens = torch.tensor([[5, 6, 7]])
    plain = model.generate(tokens, max_new_tokens=5)
    for lacking in (
        {"logits_processor": [lambda _, scores: scores.roll(1, -1)]},
        {"sequence_bias": {(9,): 50.0}},
    ):
        want = model.generate(tokens, max_new_tokens=5, **lacking)
        assert not torch.equal(want, plain)
        assert torch.equal(package.generate(tokens, max_new_tokens=5, **lacking), want)
        assert package.generate([5, 6, 7], max_new_tokens=5, **lacking) == want[0].tolist()
    assert package.generate("w5", max_new_tokens=2, **lacking).split() == ["w9", "w9"]


def text_of_transformers(model, prompt, **settings):
    tokenizer = word_tokenizer(model)
    if tokenizer.chat_template and settings.pop("chat", True):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        tokens = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    else:
        tokens = tokenizer(prompt).input_ids
    whole = model.generate(torch.tensor([tokens]), **settings)[0]
    text = tokenizer.decode(whole, skip_special_tokens=True)
    known = "" if model.config.is_encoder_decoder else tokenizer.decode(tokens, True)
    return text.removeprefix(known)


@pytest.mark.usefixtures("native_only")
def test_text_is_continued_and_streamed(pair):
    model, package, _ = pair
    prompts = ["w5 w6 w7 w8", "w20"]
    want = [text_of_transformers(model, prompt, max_new_tokens=8) for prompt in prompts]
    assert package.generate(prompts, max_new_tokens=8) == want
    assert package.generate(prompts[0], max_new_tokens=8) == want[0]
    pieces = list(package.generate(prompts[0], max_new_tokens=8, stream=True))
    assert (len(pieces), "".join(pieces)) == (len(want[0].split()), want[0])
    beams = {"max_new_tokens": 4, "num_beams": 3}
    pieces = package.generate("w20", stream=True, **beams)
    assert "".join(pieces) == text_of_transformers(model, "w20", **beams)
    if model.config.is_encoder_decoder:
        with pytest.raises(burnish.InputError, match="the model has none"):
            package.generate(MESSAGES)
        return
    assert package.generate([MESSAGES], **beams) == [text_of_transformers(model, MESSAGES, **beams)]
    raw = beams | {"chat": False}
    assert package.generate("w20", **raw) == text_of_transformers(model, "w20", **raw)


WITHOUT_FRAMEWORKS = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "onnx", "burnish._commands"]))
sys.modules["huggingface_hub"] = None
import burnish
package = burnish.load(sys.argv[1])
try:
    package.generate("w5", typical_p=0.5, do_sample=True)
except burnish.Unsupported as error:
    print(json.dumps([package.generate("w5 w6", max_new_tokens=8, num_beams=2), str(error)]))
"""


def test_a_package_generates_without_pytorch_or_transformers(pair):
    model, _, folder = pair
    out = subprocess.check_output([sys.executable, "-c", WITHOUT_FRAMEWORKS, folder])
    text, refusal = json.loads(out)
    assert text == text_of_transformers(model, "w5 w6", max_new_tokens=8, num_beams=2)
    assert "typical_p, which Burnish's loop does not have, needs torch" in refusal


def test_the_command_prints_a_continuation_or_writes_many(pair, cli):
    model, package, folder = pair
    out = cli("run", folder, "--prompt", "w5 w6", "--max-new-tokens", 8).expect(0).out
    assert out == text_of_transformers(model, "w5 w6", max_new_tokens=8) + "\n"
    flags = ("--temperature", 2, "--seed", 3, "--max-new-tokens", 8, "--json")
    (drawn,) = cli("run", folder, "--prompt", "w5", *flags).expect(0).json()["continuations"]
    settings = {"temperature": 2, "seed": 3, "max_new_tokens": 8, "do_sample": True}
    assert drawn["text"] == package.generate("w5", **settings)

    prompts = ["w5 w6 w7", "w20", "w31 w8"]
    (cli.folder / "prompts.txt").write_text("\n".join(prompts))
    flags = ("--batch", 2, "--num-beams", 2, "--max-new-tokens", 5)
    cli("run", folder, "--data", "prompts.txt", "-o", "out.jsonl", *flags).expect(0)
    lines = map(json.loads, (cli.folder / "out.jsonl").read_text().splitlines())
    for index, (line, prompt) in enumerate(zip(lines, prompts, strict=True)):
        assert (line["index"], prompt in line["prompt"]) == (index, True)
        assert line["text"] == text_of_transformers(model, prompt, num_beams=2, max_new_tokens=5)


def test_the_command_takes_tokens_and_refuses_what_does_not_fit(cli):
    tokens = np.array([[0, 5, 9, 3, 7]])
    np.savez(cli.folder / "in.npz", input_ids=tokens, attention_mask=np.sign(tokens))
    data = ("run", STORED, "--data", "in.npz", "-o")
    cli(*data, "out.jsonl", "--num-beams", 2, "--max-new-tokens", 8).expect(0)
    assert json.loads((cli.folder / "out.jsonl").read_text())["tokens"] == [20, 17, 4, 4, 1]
    cli(*data, "out.npz").expect(0)
    assert np.load(cli.folder / "out.npz")["logits"].shape == (1, 24)
    cli.refuses(*data, "o.npz", "--num-beams", 2, cause="generating text", next_step=".jsonl")
    cli.refuses("run", STORED, "--prompt", "Hi", cause="needs a tokenizer", next_step="tokens")
    cli.refuses("run", STORED, cause="--prompt or --data is required", next_step="--help")


@pytest.mark.parametrize(
    ("prompt", "settings", "message"),
    [
        ([], {}, "prompt 0 has no token"),
        ([[5], "w5"], {}, "Give a string, messages"),
        ([5, -1], {}, "tokens from -1 to 5"),
        (np.array([5, 6]), {}, "a row for each prompt"),
        (np.array([[5.5]]), {}, "takes i64"),
        ([5] * 48, {}, "48 positions"),
        ([5], {"num_beams": 2.5}, "num_beams is 2.5.\nGive a whole number"),
        ([5], {"top_p": float("nan"), "do_sample": True}, "top_p is .nan"),
        ([5], {"bad_words_ids": [3]}, "a list of lists"),
        ([[5], [6]], {"stream": True}, "one sequence, and the call has 2"),
    ],
)
def test_bad_prompts_and_settings_are_named(prompt, settings, message):
    with pytest.raises(burnish.InputError, match=message):
        burnish.load(STORED).generate(prompt, **settings)


def test_a_setting_of_sampling_without_sampling_warns():
    with pytest.warns(burnish.BurnishWarning, match="top_p changes nothing without do_sample"):
        burnish.load(STORED).generate([5], top_p=0.5)


def test_a_signal_interrupts_a_long_call(pair):
    model, package, _ = pair
    if not model.config.is_encoder_decoder:
        pytest.skip("only a model without a last position can go on for ever")
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            package.generate([5], max_new_tokens=10**6, eos_token_id=None)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)


def test_a_stream_holds_back_a_character_until_it_is_whole(tmp_path):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.enable_truncation(2)
    bytewise.save(str(tmp_path / "tokenizer.json"))
    own = codec.Tokenizer({"tokenizer.json": tmp_path / "tokenizer.json"})
    read = own.reader(own.encode("né", True))
    pieces = [read([token], False) for token in own.encode("e 語é", True)[:-1]]
    assert [*pieces, read([], True)] == ["e", " ", "", "", "語", "", "\N{REPLACEMENT CHARACTER}"]


RICH_TEMPLATE = """{{ eos_token }}
{% set state = namespace(turns=0) %}
{% if tools %}
  {{ tools | tojson(indent=1) }} {{ dict(b='<é>', a=documents) | tojson }}
{% endif %}
{% for message in messages %}
    {% if message.role == 'system' %}{{ raise_exception('no system, please') }}{% endif %}
    {% set state.turns = state.turns + 1 %}
    {% if state.turns == 3 %}{% break %}{% endif %}
    {% generation %}{{ message['content'] | trim }}{% endgeneration %}

{% endfor %}
{% if add_generation_prompt %}{{ mood }} {{ strftime_now('%%') }}{% endif %}
"""


@pytest.mark.parametrize("variables", [{}, {"tools": [{"name": "add"}], "mood": "calm"}])
def test_chat_templates_render_as_in_transformers(tmp_path, variables):
    words = Tokenizer(models.WordLevel({f"w{i}": i for i in range(WORDS)}, unk_token="w0"))
    named = {"default": RICH_TEMPLATE, "tool_use": "tools: " + RICH_TEMPLATE}
    theirs = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="w1", chat_template=named
    )
    theirs.save_pretrained(tmp_path, save_jinja_files=False)
    ours = Chat.of({file.name: file for file in tmp_path.iterdir()})
    assert ours.render(MESSAGES, **variables) == theirs.apply_chat_template(
        MESSAGES, tokenize=False, add_generation_prompt=True, **variables
    )
    with pytest.raises(burnish.InputError, match="no system, please"):
        ours.render([{"role": "system", "content": ""}])


@pytest.mark.parametrize(
    "template",
    ["{{ messages.__class__.__mro__ }}", "{{ messages.clear() }}", "{{ namespace(_a=1) }}"],
)
def test_a_chat_template_stays_in_its_sandbox(template):
    with pytest.raises(burnish.InputError, match=r"is unsafe|may not have"):
        Chat({}, template).render(MESSAGES)
