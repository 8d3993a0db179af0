"""A package with a winner for each kind of machine."""

import json
import shutil

import numpy as np
import pytest

import burnish
from tests.support import (
    QUICK,
    QUICK_FLAGS,
    assert_close,
    classifier,
    features,
    reference,
    two_by_two,
)


def names(package):
    return [report["machine"] for report in package.reports]


def made_on(machine, model=None, **options):
    return burnish.optimize(model or classifier(), features(8), machine=machine, **QUICK | options)


def test_the_command_adds_this_machine_where_the_package_lies(cli, model, samples):
    first = "--data", samples, *QUICK_FLAGS
    cli("optimize", model, *first, "--machine", "old", "--metric", "cosine").expect(0)
    files = set((cli.folder / "net.burnish" / "files").glob("*.onnx"))
    report = cli("optimize", "net.burnish", *first, "--machine", "new", "--json").expect(0).json()
    assert (report["machine"], report["source"]) == ("new", "net.onnx")
    assert report["gate"]["metric"] == "cosine"
    assert set((cli.folder / "net.burnish" / "files").glob("*.onnx")) == files

    assert names(burnish.load(cli.folder / "net.burnish")) == ["new", "old"]
    old = burnish.load(cli.folder / "net.burnish", machine="old")
    assert old.report["machine"] == "old"
    assert_close(old(features(2)), reference(model, x=features(2)))
    shown = cli("show", "net.burnish").expect(0).out
    assert "new: " in shown and "old: " in shown
    cli("verify", "net.burnish", "--data", samples, "--machine", "old").expect(0)
    run = "run", "net.burnish", "--data", samples, "-o", "y.npz"
    cli.refuses(*run, "--machine", "x", cause="no machine 'x'", next_step="'new', 'old'")


def test_a_machine_of_the_same_kind_is_replaced(saved):
    again = burnish.optimize(saved, features(8), seed=5, **QUICK)
    assert [report["samples"]["seed"] for report in again.reports] == [5]


def test_merging_keeps_each_kind_once(tmp_path):
    made_on("a", seed=1).save(tmp_path / "a")
    merged = burnish.merge([tmp_path / "a", made_on("b"), made_on("a", seed=2)])
    assert [(r["machine"], r["samples"]["seed"]) for r in merged.reports] == [("a", 1), ("b", 0)]
    shutil.rmtree(tmp_path / "a")
    merged.save(tmp_path / "both")
    manifest = json.loads((tmp_path / "both" / "manifest.json").read_text())
    assert all((tmp_path / "both" / machine["page"]).exists() for machine in manifest["machines"])
    assert_close(merged(features(2)), reference(classifier(), x=features(2)))


def test_different_models_are_not_merged():
    with pytest.raises(burnish.InputError, match="different models: on one input"):
        burnish.merge([made_on("a"), made_on("b", classifier(hidden=16))])
    other = burnish.optimize(two_by_two(), {"z": features(4), "a": features(4)}, **QUICK)
    with pytest.raises(burnish.InputError, match="their inputs differ"):
        burnish.merge([made_on("a"), other])


def test_a_budget_needs_samples_on_the_new_machine():
    package = made_on("a", max_drop=0.01)
    with pytest.raises(burnish.InputError, match="only real samples"):
        burnish.optimize(package, **QUICK)
    assert burnish.optimize(package, features(8), **QUICK).report["gate"]["max_drop"] == 0.01


def test_a_modules_package_is_still_called_as_the_module():
    import torch

    torch.manual_seed(0)
    module = torch.nn.Linear(16, 4).eval()
    batches = [torch.from_numpy(features(2, seed)) for seed in range(4)]
    first = burnish.optimize(module, batches, machine="a", **QUICK)
    both = burnish.optimize(first, batches, machine="b", **QUICK)
    assert names(both) == ["b", "a"]
    np.testing.assert_allclose(both(batches[0]), module(batches[0]).detach(), atol=1e-5)
