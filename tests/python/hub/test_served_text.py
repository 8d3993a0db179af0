"""Text is read as the model is served it: with its prompt, its template and its tokenizer."""

import json

import pytest
import transformers

import burnish
from burnish._readers import read_samples
from burnish._sources.pretrained.models import open_model
from burnish._sources.prompts import read_prompts
from tests.support import QUICK
from tests.support.pretrained import TEXTS, save_bert, save_onnx, save_sentences

TEMPLATE = (
    "{% for m in messages %}{{ cls_token if m.role == 'user' else mask_token }}{{ m.content }}"
    "{{ sep_token }}{% endfor %}{% if add_generation_prompt %}{{ mask_token }}{% endif %}"
)
CHAT = [
    {"role": "user", "content": "from Lyon"},
    {"role": "assistant", "content": "at noon"},
    {"role": "user", "content": "The train"},
]


def test_a_sentence_models_prompt_comes_before_each_text(tmp_path):
    model = save_sentences(tmp_path / "model", prompt="the train ")
    found = open_model(str(tmp_path / "model"), tmp_path)
    (tmp_path / "texts.txt").write_text("at noon\n")
    samples = read_samples(tmp_path / "texts.txt", found.side_files, found.model.inputs, [], "")
    assert samples.get(0)["input_ids"].tolist() == model.tokenizer("the train at noon").input_ids
    assert "'the train '" in found.notes[0]


@pytest.fixture(scope="module")
def instructed(tmp_path_factory):
    _, tokenizer = save_bert(folder := tmp_path_factory.mktemp("chat"), chat_template=TEMPLATE)
    config = transformers.GPT2Config(vocab_size=32, n_embd=8, n_layer=1, n_head=1)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    found = open_model(str(folder), tmp_path_factory.mktemp("scratch"))

    def read(path):
        return read_samples(path, found.side_files, found.generator.inputs, [], "").get(0)

    def served(messages):
        return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    return read, served, tokenizer


@pytest.mark.parametrize("text", ["from Lyon", "[CLS]from Lyon[SEP][MASK]"])
def test_a_prompt_goes_through_the_chat_template_once(instructed, tmp_path, text):
    read, served, _ = instructed
    (tmp_path / "prompts.txt").write_text(text)
    assert read(tmp_path / "prompts.txt")["input_ids"].tolist() == served(CHAT[:1])


def test_conversations_are_taken_with_or_without_their_answer(instructed, tmp_path):
    read, served, tokenizer = instructed
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": CHAT, "id": 1}) + "\n")
    assert read(tmp_path / "chats.jsonl")["input_ids"].tolist() == served(CHAT)

    prompts = read_prompts([CHAT[:2], "noon"])
    sample = read(prompts.samples)
    assert sample["input_ids"].tolist() == served(CHAT[:1])
    assert tokenizer.decode(sample["continuation"]) == "at noon"


def test_a_given_tokenizer_replaces_all_of_the_models_own(tmp_path, cli):
    save_bert(tmp_path / "model", chat_template=TEMPLATE)
    _, tokenizer = save_bert(tmp_path / "other")
    (tmp_path / "other" / "tokenizer_config.json").unlink()
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    options = burnish.DataOptions(tokenizer=tmp_path / "other")
    model = save_onnx(tmp_path / "model")
    package = burnish.optimize(model, tmp_path / "texts.txt", data_options=options, **QUICK)
    burnish.export(package, tmp_path / "onnx", to="onnx")
    exported = transformers.AutoTokenizer.from_pretrained(tmp_path / "onnx")
    assert exported.chat_template is None
    assert exported("Paris paris").input_ids == tokenizer("Paris paris").input_ids

    assert cli("show", "model", "--json").expect(0).json()["inputs"][0]["name"] == "input_ids"
    cli.refuses("show", "other", cause="has no model.onnx", next_step="show the package")
