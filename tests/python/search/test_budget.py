"""What the budget means for labels, masks, samples that lack classes, and exports that round."""

import time

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper

import burnish
from tests.support import QUICK, make_model, normal, reference, value
from tests.support.torch_helpers import randn, winner_of

node = helper.make_node


def saved(folder, model):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def clusters(count, seed):
    labels = np.arange(count) % 10
    return 2 * normal(10, 32, seed=5)[labels] + 3 * normal(count, 32, seed=seed), labels


@pytest.fixture
def blobs(tmp_path):
    """A classifier of ten clusters, samples of them, and their labels."""
    x, labels = clusters(800, seed=6)
    up = normal(32, 128, seed=7)
    down = np.linalg.lstsq(np.maximum(x @ up, 0), 8 * np.eye(10)[labels])[0].astype(np.float32)
    nodes = [
        node("MatMul", ["x", "up"], ["a"]),
        node("Relu", ["a"], ["b"]),
        node("MatMul", ["b", "down"], ["logits"]),
    ]
    inputs, outputs = [value("x", ["n", 32])], [value("logits", ["n", 10])]
    return saved(tmp_path, make_model(nodes, inputs, outputs, {"up": up, "down": down})), x, labels


@pytest.mark.parametrize("labelled", [True, False])
def test_pruning_is_priced_by_the_labels_or_in_full(blobs, tmp_path, labelled):
    model, x, labels = blobs
    changed = burnish.prune(
        model, x, labels if labelled else None, ratio=0.6, metric="top1", threads=1
    )
    changed.save(tmp_path / "pruned.onnx")
    rows = changed.report["samples"]["held_out"]
    before, after = (
        reference(path, x=x[rows]).argmax(1) for path in (model, tmp_path / "pruned.onnx")
    )
    lost = np.mean(before == labels[rows]) - np.mean(after == labels[rows])
    assert 0 < lost < np.mean(before != after)
    drop = winner_of(changed)["drop"]
    assert drop["value"] == pytest.approx(lost if labelled else np.mean(before != after), abs=1e-9)
    assert winner_of(changed)["changes_structure"]


def test_the_budget_holds_on_fresh_data_in_nine_searches_of_ten(blobs):
    model, budget, runs = blobs[0], 0.04, 20
    fresh, labels = clusters(50_000, seed=7)
    accuracy = np.mean(reference(model, x=fresh).argmax(1) == labels)
    losses = []
    for seed in range(runs):
        options = {"max_drop": budget, "goal": "size", "seed": seed, **QUICK}
        package = burnish.optimize(model, *clusters(800, seed=100 + seed), **options)
        answers = np.concatenate([package(x).argmax(1) for x in np.split(fresh, 12_500)])
        losses.append(accuracy - np.mean(answers == labels))
    # At a true rate of one in ten, five misses or more have a chance of 4%.
    assert sum(loss > budget for loss in losses) < 5
    # Searches that spent nothing would prove nothing.
    assert sum(loss > budget / 10 for loss in losses) >= runs / 4


def test_a_fitted_change_under_a_budget_needs_every_class(blobs):
    model, x, labels = blobs
    few = {"data": x[labels < 3], "labels": labels[labels < 3], "max_drop": 0.05}
    for change, options in [(burnish.prune, {}), (burnish.quantize, {"ranges": "static"})]:
        with pytest.raises(burnish.Unsupported, match="only 3 of the model's 10 classes"):
            change(model, **few, **options)
    assert burnish.quantize(model, **few, ranges="dynamic").passed


def test_masks_label_logits_whose_classes_are_last(tmp_path):
    shape = ["n", 8, 8]
    model = make_model(
        [node("MatMul", ["x", "w"], ["logits"])],
        [value("x", [*shape, 16])],
        [value("logits", [*shape, 5])],
        {"w": normal(16, 5)},
    )
    x = normal(60, 8, 8, 16, seed=1)
    masks = reference(model, x=x).argmax(-1)
    masks[:, 0] = (masks[:, 0] + 1) % 5
    changed = burnish.quantize(saved(tmp_path, model), {"x": x, "labels": masks})
    assert winner_of(changed)["source_accuracy"] == pytest.approx(7 / 8)


class RoundsOtherwise(torch.nn.Module):
    """Its export is off by a share of each value."""

    def __init__(self, share):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.share = torch.nn.Linear(16, 8), share

    def forward(self, x):
        exporting = torch.onnx.is_in_onnx_export() or torch.compiler.is_exporting()
        return self.linear(x) * (1 + self.share * exporting)


def test_an_export_that_only_rounds_otherwise_competes_under_the_budget(tmp_path):
    module, x = RoundsOtherwise(0.004).eval(), randn(64, 16)
    burnish.optimize(module, list(x.split(1)), max_drop=0.01, **QUICK).save(
        tmp_path / "net.burnish"
    )
    package = burnish.load(tmp_path / "net.burnish")
    shipped = [package.report["candidates"][index] for index in package.report["shipped"]]
    assert not any(row["lossless"] for row in shipped)
    assert all(0.003 < row["drop"]["high"] <= 0.01 for row in shipped)
    torch.testing.assert_close(package(x), module(x), rtol=0.01, atol=0.02)


@pytest.mark.parametrize("budget", [None, 0.002])
def test_such_an_export_needs_a_budget_that_it_holds(tmp_path, budget):
    module = RoundsOtherwise(0.004).eval()
    package = burnish.optimize(module, list(randn(64, 16).split(1)), max_drop=budget, **QUICK)
    with pytest.raises(burnish.Unsupported, match="no verified ONNX version"):
        package.save(tmp_path / "net.burnish")


def test_samples_may_not_give_an_input_that_becomes_a_constant(tmp_path):
    inputs = [value("x", ["n", 4]), value("gain", [4])]
    nodes, weights = [node("Mul", ["x", "gain"], ["y"])], {"gain": normal(4)}
    model = saved(tmp_path, make_model(nodes, inputs, [value("y", ["n", 4])], weights))
    with pytest.raises(burnish.InputError, match="give 'gain', but the model has a default"):
        burnish.optimize(model, {"x": normal(8, 4), "gain": normal(8, 4)}, **QUICK)


def test_a_quantized_file_refuses_sizes_that_were_not_checked(tmp_path):
    shape = ["n", "tokens", 32]
    nodes, weights = [node("MatMul", ["x", "w"], ["y"])], {"w": normal(32, 32)}
    model = saved(tmp_path, make_model(nodes, [value("x", shape)], [value("y", shape)], weights))
    burnish.quantize(model, normal(48, 8, 32, seed=1), max_drop=0.1).save(tmp_path / "int8.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "int8.onnx")
    assert session.run(None, {"x": normal(2, 100, 32)})[0].shape == (2, 100, 32)
    with pytest.raises(Exception, match="from 1 to 1024"):
        session.run(None, {"x": normal(1, 1025, 32)})


class Slow(torch.nn.Module):
    """It takes long in Python, where its export does not."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(64, 64)

    def forward(self, x):
        if not torch.compiler.is_exporting():
            time.sleep(0.04)
        return self.linear(x)


def test_a_slow_framework_leaves_most_reference_answers_to_its_export():
    samples = list(randn(300, 64).split(1))
    package = burnish.optimize(Slow().eval(), samples, max_drop=0.1, time_limit=50, **QUICK)
    assert any("export gave most samples' reference" in note for note in package.report["notes"])
    assert len(package.report["samples"]["held_out"]) == 225


def test_nothing_is_fitted_where_only_the_exports_answers_show_a_class_to_be_missing():
    model = Slow().eval()
    model.linear = torch.nn.Linear(64, 10, bias=False)
    torch.nn.init.eye_(model.linear.weight)
    x = randn(400, 64) + 8 * torch.eye(64)[torch.arange(400) % 9]
    report = burnish.optimize(
        model, list(x.split(1)), max_drop=0.1, metric="top1", time_limit=50, **QUICK
    ).report
    assert any("only 9 of the model's 10" in note for note in report["notes"])
    assert any("int8" in row["name"] for row in report["candidates"])
    assert not any("static" in row["name"] for row in report["candidates"])
