"""examples/mnist, whose commands run in a second pytest, as they load TensorFlow."""

import gzip
import re
import struct

import numpy as np
import pytest

import burnish
from tests.python.tensorflow.test_saved_model import run_checks
from tests.support import REPOSITORY


def test_checks(shared):
    run_checks(__file__)


@pytest.fixture
def example(shared, tmp_path, monkeypatch, capsys):
    """Runs a command, and gives what it printed."""
    monkeypatch.syspath_prepend(REPOSITORY / "examples" / "mnist")
    monkeypatch.chdir(tmp_path)
    from main import main

    def run(line, status=0, data=shared / "data" / "mnist"):
        found = main([*line.split(), "--data", str(data)])
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


def accuracy(text):
    return float(re.search(r"Accuracy: ([\d.]+)%", text)[1])


def check_the_dense_network_is_saved_tested_and_plotted(example, tmp_path):
    model = "--network mlp --version 4 --limit 1000"
    trained = example(f"train {model} --epochs 3 --serving-batch-size 48")
    assert accuracy(trained) > 80
    assert (tmp_path / "models" / "mlp" / "4" / "saved_model.pb").is_file()
    assert accuracy(example(f"test {model} --plot digits.png")) == accuracy(trained)
    assert (tmp_path / "digits.png").read_bytes().startswith(b"\x89PNG")

    assert "Give another --version" in example(f"train {model}", 2)
    assert "digits.png exists" in example(f"test {model} --plot digits.png", 2)
    assert "not a features-only model" in example(f"fine-tune {model} --name mlp", 2)
    assert "holds no SavedModel" in example("test --network mlp", 2)


def check_the_features_of_the_cnn_are_fine_tuned(example):
    assert "256 features" in example("train --features-only --epochs 1 --limit 512")
    tuned = example("fine-tune --epochs 4 --limit 512")
    assert float(re.search(r"moved by up to (\d+\.\d+)", tuned)[1]) > 0
    assert accuracy(tuned) > 65


@pytest.mark.filterwarnings("ignore:the winner, on jax")
def check_the_cnn_is_optimized(example, shared):
    from digits import read_digits

    assert "jax" in example("optimize --epochs 4 --limit 600 --time-limit 10s -o cnn.burnish")
    unseen = read_digits(shared / "data" / "mnist")[1][600:900]
    logits = burnish.load("cnn.burnish")(unseen.images)
    assert (logits.argmax(axis=1) == unseen.labels).mean() > 0.7


def check_the_files(example, tmp_path):
    from digits import read_digits

    assert "lacks t10k-images" in example("test", 2, tmp_path)
    for part, count in (("train", 3), ("t10k", 2)):
        images = struct.pack(">4I", 2051, count, 28, 28) + b"\xff" * (count * 784)
        labels = struct.pack(">2I", 2049, count) + bytes(range(count))
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(images)
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    train, test = read_digits(tmp_path)
    assert (train.labels.tolist(), test.labels.tolist()) == ([0, 1, 2], [0, 1])
    np.testing.assert_array_equal(test.images, np.ones((2, 28, 28, 1)))
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(images[:-1])
    assert "no whole IDX file" in example("test", 2, tmp_path)
