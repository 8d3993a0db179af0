"""`burnish cost` and `burnish.cost`, for each kind of model."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import burnish
from tests.support import QUICK, REPOSITORY, Cli, classifier, embedding, features
from tests.support.cost_onnx import OnnxBuilder

# Of support.classifier().
WEIGHTS = 16 * 32 + 32 * 32 + 32 * 4


def test_the_table_has_each_layer_and_the_totals(cli: Cli, model: Path) -> None:
    lines = [line.split() for line in cli("cost", model).expect(0).out.splitlines()]
    assert " ".join(lines[0]) == "net.onnx: per sample of x[1,16]"
    assert " ".join(lines[3]) == "a MatMul 32x32 512 30.8% 512 2.05 kB 192 B"
    assert " ".join(lines[6]) == "total 1.66 k 1.66 k 6.66 kB 256 B"


def test_json_the_file_and_python_agree(cli: Cli, model: Path) -> None:
    flags = ["--weight-bits", 4, "--activation-bits", 8, "--layer-bits", "last=16x8"]
    report = cli("cost", model, *flags, "--json", "-o", "out").expect(0).json()
    written = json.loads((cli.folder / "out" / "compute_memory_cost.json").read_text())
    assert list(written.items()) == [(k, v) for k, v in report.items() if "_cost" in k]
    assert written["compute_cost"] == (WEIGHTS - 128) * 8 * 4 + 128 * 16 * 8
    cost = burnish.cost(model, weight_bits=4, activation_bits=8, layer_bits={"log*": (16, 8)})
    assert cost.to_dict() == report
    assert cost.layers[2].right_bits == 8
    assert f"multiplications={WEIGHTS}" in repr(cost)


def test_an_example_gives_the_shapes() -> None:
    cost = burnish.cost(embedding(), np.zeros((3, 7), np.int64))
    assert (cost.parameters, cost.peak_activation_bytes) == (64 * 8, 7 * 8 + 7 * 8 * 4)


@pytest.mark.parametrize(
    ("flags", "cause", "next_step"),
    [
        ([], "the axis 'length' of the input 'input_ids'", "--shape length=SIZE"),
        (["--shape", "size=3"], "no input or dynamic axis 'size'", "'length'"),
        (["--shape", "length=3", "--weight-bits", "0"], "a width is 0 bits", "1 to 32"),
        (["--shape", "length=3", "--layer-bits", "conv=8"], "no layer matches 'conv'", "first"),
        (["--layer-bits", "first"], "'first' is not a layer", "first=8"),
        (["--input", "x"], "--input is for HLO", "Leave it out"),
    ],
)
def test_refusals(cli: Cli, flags: list[str], cause: str, next_step: str) -> None:
    onnx.save(embedding(), cli.folder / "text.onnx")
    cli.refuses("cost", "text.onnx", *flags, "-o", "out", cause=cause, next_step=next_step)


def test_a_local_function_counts_for_each_call(tmp_path: Path) -> None:
    body = [helper.make_node("MatMul", ["a", "b"], ["c"])]
    layer = helper.make_function(
        "own", "Layer", ["a", "b"], ["c"], body, [helper.make_opsetid("", 17)]
    )
    net = OnnxBuilder(x=["batch", 4])
    weight = net.weight(4, 4)
    net.add("Layer", net.add("Layer", "x", weight, domain="own"), weight, domain="own")
    cost = burnish.cost(net.save(tmp_path / "model.onnx", [layer]))
    assert (cost.multiplications, cost.parameters, cost.uncounted) == (32, 16, ())


def test_a_package_shows_its_winner_beside_the_lossless_model(cli: Cli) -> None:
    shutil.copytree(REPOSITORY / "tests" / "packages" / "format-1", cli.folder / "old")
    cost = burnish.cost(cli.folder / "old")
    assert cost.lossless is not None
    assert cost.multiplications == cost.lossless.multiplications > 0
    assert cost.memory_cost < cost.lossless.memory_cost
    assert "lossless" in cli("cost", "old").expect(0).out


def test_a_package_in_memory() -> None:
    package = burnish.optimize(classifier(), features(8), **QUICK)
    assert burnish.cost(package).multiplications == WEIGHTS


def test_a_module_counts_as_pytorch_does() -> None:
    import torch
    import transformers
    from torch.utils.flop_counter import FlopCounterMode

    config = transformers.DistilBertConfig(
        vocab_size=50, dim=16, hidden_dim=24, n_layers=2, n_heads=2, attn_implementation="eager"
    )
    module = transformers.DistilBertForSequenceClassification(config).eval()
    example = {"input_ids": torch.ones(3, 7, dtype=torch.int64)}
    with FlopCounterMode(display=False) as counter:
        module(**example)
    cost = burnish.cost(module, example)
    assert (2 * 3 * cost.multiplications, cost.uncounted) == (counter.get_total_flops(), ())


def test_the_command_imports_no_numpy(cli: Cli, model: Path) -> None:
    imports = cli("cost", model, env={"PYTHONPROFILEIMPORTTIME": "1"}).expect(0).err
    assert "burnish._core" in imports
    assert "numpy" not in imports
