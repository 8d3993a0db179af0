"""Exports for a stock runtime."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper

import burnish
from tests.support import (
    QUICK,
    assert_close,
    classifier,
    features,
    make_model,
    normal,
    reference,
    snapshot,
    two_by_two,
    value,
)
from tests.support.stock import run_stock

RUNTIMES = {"onnx": "onnxruntime", "openvino": "openvino"}


def convolutions():
    """x: f32[batch,32,16,16] -> y: f32[batch,64,16,16], which gains from int8 on any processor."""
    nodes, weights, last = [], {}, "x"
    for i, inputs in enumerate([32, 64, 64, 64]):
        weights[f"w{i}"] = normal(64, inputs, 3, 3, seed=i) / np.float32((4.5 * inputs) ** 0.5)
        nodes.append(helper.make_node("Conv", [last, f"w{i}"], [f"c{i}"], pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"c{i}"], [last := "y" if i == 3 else f"r{i}"]))
    values = [value("x", ["batch", 32, 16, 16])], [value("y", ["batch", 64, 16, 16])]
    return make_model(nodes, *values, weights)


@pytest.mark.parametrize("to", RUNTIMES)
def test_a_stock_runtime_answers_with_the_sources_names_and_axes(cli, environments, to):
    burnish.optimize(two_by_two(), {"z": features(4), "a": features(4)}, **QUICK).save(
        cli.folder / "two.burnish"
    )
    report = cli("export", "two.burnish", "--to", to, "--json").expect(0).json()
    folder = cli.folder / f"two-{to}"
    assert sorted(folder.iterdir()) == [cli.folder / file for file in report["files"]]
    assert report["runtime"] == RUNTIMES[to]
    z, a = normal(5, 3), normal(5, 3, seed=1)
    (outputs,) = run_stock(RUNTIMES[to], folder, [{"z": z, "a": a}], environments)
    assert list(outputs) == ["minus", "both"]
    assert_close(outputs["minus"], z - a)


@pytest.mark.parametrize("to", RUNTIMES)
def test_an_int8_winner_is_exported_as_it_was_verified(tmp_path, environments, to):
    images = normal(96, 32, 16, 16)
    options = {"runtimes": RUNTIMES[to], "threads": 1, "goal": "size", "time_limit": 20}
    package = burnish.optimize(convolutions(), images, max_drop=0.1, **options)
    exported = burnish.export(package, tmp_path / "out", to=to, data=images)
    assert not exported.report["lossless"]
    assert "largest difference" in str(exported)
    settings = json.loads((tmp_path / "out" / "settings.json").read_text())
    assert settings["evidence"]["verified"]
    (outputs,) = run_stock(RUNTIMES[to], tmp_path / "out", [{"x": images[:2]}], environments)
    assert_close(outputs["y"], package(images[:2]))


def test_another_runtimes_winner_gives_way_and_the_cost_is_said(tmp_path):
    images = normal(96, 32, 16, 16)
    options = {"runtimes": "openvino", "threads": 1, "goal": "size", "time_limit": 20}
    package = burnish.optimize(convolutions(), images, max_drop=0.1, **options)
    exported = burnish.export(package, tmp_path / "out", to="onnx")
    assert (exported.report["runtime"], exported.report["lossless"]) == ("onnxruntime", True)
    assert exported.report["relative_time"] != 1
    (note,) = exported.report["notes"]
    assert "it needs openvino. The export takes" in note
    assert "--runtime onnxruntime" in note


def test_weights_in_a_file_of_their_own_come_along(tmp_path):
    model = classifier(hidden=64)
    onnx.save(classifier(hidden=64), tmp_path / "net.onnx", save_as_external_data=True)
    package = burnish.optimize(tmp_path / "net.onnx", features(8), **QUICK)
    burnish.export(package, tmp_path / "out", to="onnx")
    shutil.move(tmp_path / "out", tmp_path / "moved")
    moved = onnx.load(tmp_path / "moved" / "model.onnx")
    assert_close(reference(moved, x=features(2)), reference(model, x=features(2)))


def test_an_export_that_answers_differently_is_not_written(saved, tmp_path, monkeypatch):
    from burnish import _openvino

    onnx.save(classifier(hidden=16), other := tmp_path / "other.onnx")
    write = _openvino.write_ir
    monkeypatch.setattr(_openvino, "write_ir", lambda _, target: write(other, target))
    with pytest.raises(burnish.Unsupported, match="does not answer as the package does"):
        burnish.export(saved, tmp_path / "out", to="openvino")
    assert list(tmp_path.iterdir()) == [other]


def test_only_an_earlier_export_is_replaced(cli, saved):
    for to in RUNTIMES:
        cli("export", saved, "--to", to, "-o", "out").expect(0)
    assert not (cli.folder / "out" / "model.onnx").exists()
    (cli.folder / "out" / "notes.txt").touch()
    cli.refuses(
        "export", saved, "--to", "onnx", "-o", "out", cause="'notes.txt'", next_step="empty folder"
    )


def test_refusals(cli, saved):
    before = snapshot(saved)
    for flags, cause, next_step in [
        (["--to", "tflite"], "no export to 'tflite'", "engine, onnx, openvino or triton"),
        (["--to", "onnx", "--warmup"], "is for Triton", "Leave it out"),
        (["--to", "onnx", "-o", saved / "in"], "inside the package", "another folder"),
        (["--to", "triton", "--name", "a/b"], "cannot name a model", "--name"),
        (["--to", "triton", "--model-version", "0"], "version is 0", "1 or more"),
        (["--to", "triton", "--backend", "tf"], "no back end 'tf'", "onnxruntime or openvino"),
    ]:
        cli.refuses("export", saved, *flags, cause=cause, next_step=next_step)
    assert snapshot(saved) == before
