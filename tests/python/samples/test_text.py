"""Text files as samples."""

import json
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import burnish
from burnish._readers import read_samples
from tests.support import QUICK_FLAGS, assert_close, embedding, reference

WORDS = ["[UNK]", "the", "café", "is", "open", "[PAD]"]
TEXT = "the café is open\nopen\n"
TOKENS = [[1, 2, 3, 4], [4]]


@pytest.fixture
def side_files(tmp_path):
    """A tokenizer that was saved with padding and truncation, as many on the hub are."""
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "removed")
    tokenizer.enable_padding(length=8, pad_id=5)
    tokenizer.enable_truncation(8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return {"tokenizer.json": tmp_path / "tokenizer.json"}


@pytest.fixture
def configure(tmp_path, side_files):
    def configure(name, **settings):
        side_files[f"{name}.json"] = tmp_path / f"{name}.json"
        side_files[f"{name}.json"].write_text(json.dumps(settings))

    return configure


@pytest.fixture
def read(tmp_path, side_files):
    def read(content, names=("input_ids",), length="length", file="lines.txt"):
        (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        inputs = [(name, "i64", ("batch", length)) for name in names]
        samples = read_samples(tmp_path / file, side_files, inputs, [], "")
        read.guess = samples.guess()
        rows = [samples.get(index) for index in range(len(samples))]
        return {name: [row[name].tolist() for row in rows] for name in rows[0]}

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n" + TEXT.replace("\n", " \t\n\n \n"),
        TEXT + "\x1a",
        TEXT.encode("cp1252"),
        *(
            f"\ufeff{TEXT}".encode(name)
            for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")
        ),
    ],
)
def test_each_line_has_its_own_length_however_it_was_saved(read, content):
    assert read(content) == {"input_ids": TOKENS}


def test_only_line_ends_end_a_sample(read):
    assert read("the \u2028 \x0c open") == {"input_ids": [[1, 0, 0, 4]]}


def test_a_fixed_length_is_padded(read):
    assert read(TEXT, ("attention_mask", "input_ids", "token_type_ids"), length=5) == {
        "input_ids": [[1, 2, 3, 4, 5], [4, 5, 5, 5, 5]],
        "attention_mask": [[1, 1, 1, 1, 0], [1, 0, 0, 0, 0]],
        "token_type_ids": [[0] * 5] * 2,
    }


@pytest.mark.parametrize(
    ("config", "limit"),
    [
        ({}, 8),
        ({"max_position_embeddings": 12}, 12),
        ({"max_position_embeddings": 12, "model_type": "roberta"}, 10),
        ({"max_position_embeddings": 12, "model_type": "xmod", "pad_token_id": 2}, 9),
    ],
)
def test_long_lines_are_cut_with_a_warning(read, configure, config, limit):
    configure("config", **config)
    with pytest.warns(burnish.BurnishWarning, match=f"1 of 2 lines .* {limit} tokens.* line 3"):
        assert read("open\n\n" + "the " * 20) == {"input_ids": [[4], [1] * limit]}
    assert f"--max-length {limit}" in read.guess


def test_the_tokenizers_sides(read, configure):
    configure("tokenizer_config", truncation_side="left", padding_side="left", pad_token="is")
    configure("preprocessing", max_length=3)
    assert read(TEXT, ("input_ids", "position_ids"), length=3) == {
        "input_ids": [[2, 3, 4], [3, 3, 4]],
        "position_ids": [[0, 1, 2], [0, 0, 0]],
    }


def test_positions_that_follow_the_padding_tokens(read, configure):
    configure("config", model_type="roberta", pad_token_id=1)
    positions = read(TEXT, ("input_ids", "position_ids"), length=4)["position_ids"]
    assert positions == [[2, 3, 4, 5], [2, 1, 1, 1]]


def test_a_sentence_transformer_has_its_own_limit_and_case(read, configure):
    configure("tokenizer_config", model_max_length=2)
    configure("sentence_bert_config", max_seq_length=3, do_lower_case=True)
    with pytest.warns(burnish.BurnishWarning, match="limit of 3 tokens"):
        assert read("The CAFÉ is open") == {"input_ids": [[1, 2, 3]]}


def test_the_users_length_cuts_without_a_warning(read, configure):
    configure("tokenizer_config", model_max_length=2)
    configure("preprocessing", max_length=3)
    assert read(TEXT) == {"input_ids": [[1, 2, 3], [4]]}
    assert read(TEXT, length=4) == {"input_ids": [[1, 2, 3, 5], [4, 5, 5, 5]]}
    with pytest.raises(burnish.InputError, match="is 3, but the model takes at most 2 tokens"):
        read(TEXT, length=2)


def test_a_length_that_special_tokens_fill(read, configure, side_files):
    tokenizer = Tokenizer.from_file(str(side_files["tokenizer.json"]))
    tokenizer.post_processor = processors.BertProcessing(("[PAD]", 5), ("[UNK]", 0))
    tokenizer.save(str(side_files["tokenizer.json"]))
    configure("preprocessing", max_length=1)
    with pytest.raises(burnish.InputError, match=r"no room .* 2 special tokens.\n.*--max-length"):
        read(TEXT)


def test_a_lone_integer_input_takes_the_tokens(read):
    assert read(TEXT, ("words",)) == {"words": TOKENS}


def test_lines_come_through_a_pipe(tmp_path, side_files):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TEXT.encode()], daemon=True).start()
    samples = read_samples(pipe, side_files, [("input_ids", "i64", None)], [], "")
    assert [samples.get(index)["input_ids"].tolist() for index in (0, 1)] == TOKENS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("café\r\n\r\n".encode() + b"the caf\xe9\r\n", "line 1 is UTF-8, but other|is not UTF-8"),
        ("open\nthe".encode("utf-16")[:-1], "truncated or damaged|line 2 is not"),
        (b"\0\1\2open", "line 1 is not utf-8 text"),
        (" \n\n", "has no text"),
    ],
)
def test_bad_text(read, content, message):
    with pytest.raises(burnish.InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "file", "step"),
    [(b"7z\xbc\xaf\x27\x1c\0\4", "a", "Unpack"), (pickle.dumps([1]), "a.pkl", "numpy.savez")],
)
def test_other_formats_are_not_misread_as_lines(read, content, file, step):
    with pytest.raises(burnish.Unsupported, match=f"is not read as samples.\n.*{step}"):
        read(content, file=file)


def test_text_for_a_model_of_images(tmp_path, side_files):
    (tmp_path / "a.txt").write_text("open")
    with pytest.raises(burnish.Unsupported, match=r"read as text.* 'x'.\nGive a folder of images"):
        read_samples(tmp_path / "a.txt", side_files, [("x", "f32", (1, 3, 8, 8))], [], "")


def test_text_without_a_tokenizer(read, side_files):
    side_files.clear()
    with pytest.raises(burnish.InputError, match=r"needs a tokenizer.*\n.*--tokenizer"):
        read(TEXT)


def test_no_reader_imports_torch():
    code = "import sys, burnish._readers.images, burnish._readers.text; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_an_input_that_no_tokenizer_gives(read):
    with pytest.raises(burnish.Unsupported, match="'pixel_values'"):
        read(TEXT, ("input_ids", "pixel_values"))


def test_a_damaged_tokenizer(read, side_files):
    side_files["tokenizer.json"].write_text('{"model":')
    with pytest.raises(burnish.InputError, match=r"tokenizer\.json cannot be read"):
        read(TEXT)


def test_the_tokenizer_beside_a_model_travels_in_its_package(cli, side_files):
    source = embedding(length=5)
    onnx.save(source, cli.folder / "net.onnx")
    (cli.folder / "lines.txt").write_text(TEXT + "the " * 9, encoding="utf-8")
    finished = cli("optimize", "net.onnx", "--data", "lines.txt", *QUICK_FLAGS).expect(0)
    assert "warning: lines.txt: 1 of 3 lines had to be cut" in finished.err
    report = (cli.folder / "net.burnish" / "manifest.json").read_text()
    assert "1 of 3 lines had to be cut" in report
    assert "lines.txt" not in report

    side_files["tokenizer.json"].unlink()
    cli("run", "net.burnish", "--data", "lines.txt", "-o", "out.npz").expect(0)
    expected = reference(source, input_ids=np.array([[1, 2, 3, 4, 5], [4, 5, 5, 5, 5], [1] * 5]))
    assert_close(np.load(cli.folder / "out.npz")["vectors"], expected)
    cli.refuses(
        "optimize", "net.onnx", "--data", "lines.txt", cause="tokenizer", next_step="tokenizer.json"
    )
