"""The commands of examples/mnist."""

import gzip
import re
import struct
from unittest import mock

import numpy as np
import pytest

import burnish
from tests.support import REPOSITORY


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


def test_the_dense_network_is_saved_tested_and_plotted(example, tmp_path):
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


def test_the_features_of_the_cnn_are_fine_tuned(example):
    assert "256 features" in example("train --features-only --epochs 1 --limit 512")
    tuned = example("fine-tune --epochs 4 --limit 512")
    assert float(re.search(r"moved by up to (\d+\.\d+)", tuned)[1]) > 0
    assert accuracy(tuned) > 65


@pytest.mark.filterwarnings("ignore:the winner, on jax")
def test_the_cnn_is_optimized(example, shared):
    from digits import read_digits

    with mock.patch("burnish.optimize", wraps=burnish.optimize) as optimize:
        printed = example("optimize --epochs 4 --limit 600 --time-limit 10s -o cnn.burnish")
    package = burnish.load("cnn.burnish")
    assert package.report["verdict"] in printed
    assert package.report["candidates"][0]["runtime"] == "jax"
    assert package.report["samples"].items() >= {"count": 600, "labelled": True}.items()

    unseen = read_digits(shared / "data" / "mnist")[1][600:1600]
    network, params = optimize.call_args.args[0], optimize.call_args.kwargs["params"]
    trained, served = (
        np.argmax(logits, axis=1)
        for logits in (network(params, unseen.images), package(unseen.images))
    )
    assert np.mean(trained == unseen.labels) > 0.8
    assert np.mean(served == trained) > 0.97
    lost = np.mean(trained == unseen.labels) - np.mean(served == unseen.labels)
    assert lost <= package.report["gate"]["max_drop"]


def test_the_files(example, tmp_path):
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
