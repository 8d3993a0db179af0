"""`burnish profile`, and the measurements that a report explains its result with."""

import numpy as np
import onnx
import pytest

import burnish
from tests.support import FEATURES, QUICK, classifier, features, reference


def products(report):
    return [layer for layer in report["layers"] if layer["op"]]


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_a_model_has_a_row_for_each_layer(cli, model, runtime):
    finished = cli("profile", model, "--batch", 64, "--runtime", runtime, "--json")
    report = finished.expect(0).json()
    assert report["runtime"] == runtime
    assert report["shapes"] == {"x": [64, FEATURES]}
    assert [row["name"] for row in products(report)] == ["a", "c", "logits"]
    assert [row["multiplications"] for row in products(report)] == [64 * 512, 64 * 1024, 64 * 128]
    assert all(row["kernel"] for row in products(report))
    floor = 1e3 * report["multiplications"] / report["ceilings"]["f32"]
    assert report["ceiling_milliseconds"] == pytest.approx(floor)


def test_a_package_is_profiled_as_it_runs(cli, saved):
    text = cli("profile", saved, "--top", 1).expect(0).out
    winner = burnish.load(saved).report
    assert winner["candidates"][winner["winner"]]["runtime"] in text.splitlines()[1]
    assert " more " in text
    assert "ceiling is" in text


def test_a_module_is_profiled_through_its_export():
    import torch

    result = burnish.profile(torch.nn.Linear(FEATURES, 8).eval(), torch.from_numpy(features(4)))
    assert result.report["multiplications"] == FEATURES * 8
    assert "ONNX export" in str(result)


def test_wrong_options_are_refused(cli, model):
    cli.refuses("profile", model, "--runtime", "tvm", cause="'tvm'", next_step="'openvino'")
    cli.refuses("profile", model, "--precision", "bf16", cause="'bf16'", next_step="'f32'")
    cli.refuses("profile", model, "--top", -1, cause="-1", next_step="0 for all")
    cli.refuses("profile", "absent.onnx", cause="absent.onnx", next_step="path")


def test_the_report_has_the_layers_before_and_after(tmp_path):
    onnx.save(classifier(hidden=256), tmp_path / "wide.onnx")
    data = features(200)
    package = burnish.optimize(tmp_path / "wide.onnx", data, max_drop=0.1, goal="size", **QUICK)
    report = package.report
    winner = report["candidates"][report["winner"]]
    assert report["profile"]["after"]["candidate"] == report["winner"]
    middle = products(report["profile"])[1]
    assert (middle["name"], middle["before"]["right_bits"]) == ("c", 32)
    assert middle["after"]["right_bits"] == 8
    assert "int8" in middle["change"]

    assert [item["candidate"] for item in report["serving"]] == [0, report["winner"]]
    for item in report["serving"]:
        assert [row["batch"] for row in item["batches"]] == [1, 4, 16, 64]
        assert item["peak_bytes"] > winner["bytes"]

    expected = reference(tmp_path / "wide.onnx", x=data)
    held_out = report["samples"]["held_out"]
    errors = {}
    for i in held_out:
        got, want = package(data[i : i + 1]), expected[i : i + 1]
        errors[i] = np.linalg.norm(got - want) / np.linalg.norm(want)
    worst = winner["most_changed"][0]
    assert worst["sample"] == max(errors, key=errors.get)
    assert worst["change"] == pytest.approx(max(errors.values()), rel=1e-2)
