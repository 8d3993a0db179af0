"""What a command or a save must leave as it was: other files, other models, better results."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import burnish
from tests.support import QUICK, QUICK_FLAGS, classifier, features, snapshot

SMALLEST = {"max_drop": 0.3, "goal": "size", **QUICK}


def machines(folder):
    return [report["machine"] for report in burnish.load(folder).reports]


def is_lossless(folder):
    report = burnish.load(folder).report
    return report["candidates"][report["winner"]]["lossless"]


def retrained(change):
    model = classifier()
    weights = model.graph.initializer[0]
    weights.raw_data = (onnx.numpy_helper.to_array(weights) + np.float32(change)).tobytes()
    return model


@pytest.fixture(scope="module")
def made(model):
    return {name: burnish.optimize(model, machine=name, **QUICK) for name in ("a", "b", "c")}


@pytest.fixture(scope="module")
def int8():
    return burnish.optimize(classifier(hidden=128), features(200), **SMALLEST)


def test_a_default_package_is_replaced_only_by_its_own_model(cli, made, model):
    made["a"].save(cli.folder / "net.burnish")
    shutil.copy(model, cli.folder)
    cli("optimize", "net.onnx", *QUICK_FLAGS).expect(0)
    assert machines(cli.folder / "net.burnish") == [None, "a"]

    onnx.save(retrained(0.5), cli.folder / "net.onnx")
    cli.refuses("optimize", "net.onnx", cause="to be of this model", next_step="-o net.burnish")

    # No answer shows this change, so it is found only by the hashes, after the search.
    onnx.save(retrained(1e-6), cli.folder / "net.onnx")
    before = snapshot(cli.folder / "net.burnish")
    assert "saved as net-2.burnish" in cli("optimize", "net.onnx", *QUICK_FLAGS).expect(2).err
    assert snapshot(cli.folder / "net.burnish") == before
    assert machines(cli.folder / "net-2.burnish") == [None]


def test_a_default_file_is_replaced_only_if_it_is_this_models_untouched_result(cli, model, samples):
    shutil.copy(model, cli.folder)
    prune = "prune", "net.onnx", "--data", samples, "--threads", 1, "--unstructured"
    refusal = {"cause": "net.pruned.onnx exists", "next_step": "-o"}
    result = cli.folder / "net.pruned.onnx"
    cli(*prune).expect(0)
    first = result.read_bytes()
    onnx.checker.check_model(result)
    cli(*prune, "--ratio", 0.4).expect(0)
    assert result.read_bytes() != first

    result.write_bytes(first.replace(b"test", b"mine"))
    cli.refuses(*prune, **refusal)
    result.write_bytes(first)
    onnx.save(retrained(1e-6), cli.folder / "net.onnx")
    cli.refuses(*prune, **refusal)


def test_a_default_export_is_replaced_only_by_its_own_model(cli, made, int8):
    export = "export", "net.v2/", "--to", "onnx"
    for name in ("a", "b"):
        made[name].save(cli.folder / "net.v2")
        cli(*export).expect(0)
    assert json.loads((cli.folder / "net.v2-onnx" / "settings.json").read_text())["files"]
    shutil.rmtree(cli.folder / "net.v2")
    int8.save(cli.folder / "net.v2")
    cli.refuses(*export, cause="net.v2-onnx exists", next_step="-o")


@pytest.mark.parametrize(
    ("source", "name"),
    [("tuned-1.5/", "tuned-1.5"), (".", None), ("hf:owner/tuned@refs/pr/1", "tuned")],
)
def test_default_names(cli, source, name):
    (cli.folder / "tuned-1.5").mkdir()
    (taken := cli.folder / f"{name or cli.folder.name}.burnish").touch()
    cli.refuses("optimize", source, cause=f"write {taken.name}: it is a file", next_step="another")


def test_saves_at_one_time_keep_each_others_machines(made, tmp_path):
    for turn in range(5):
        target = tmp_path / str(turn)
        with ThreadPoolExecutor(len(made)) as pool:
            list(pool.map(burnish.Package.save, made.values(), [target] * len(made)))
        assert sorted(machines(target)) == ["a", "b", "c"]


def test_a_machine_that_was_only_carried_along_replaces_nothing(made, tmp_path):
    made["a"].save(target := tmp_path / "net")
    slow = burnish.optimize(target, machine="b", **QUICK)
    burnish.optimize(target, machine="a", seed=7, **QUICK).save(target)
    slow.save(target)
    assert machines(target) == ["b", "a"]
    assert burnish.load(target, machine="a").report["samples"]["seed"] == 7


def test_another_model_takes_a_named_folder_and_inherits_no_winner(made, int8, tmp_path):
    made["a"].save(target := tmp_path / "net")
    with pytest.warns(burnish.BurnishWarning, match="held another model"):
        int8.save(target)
    assert machines(target) == [None]
    assert [path.name for path in tmp_path.iterdir()] == ["net"]


def test_a_package_that_may_be_the_same_model_is_set_aside(made, tmp_path):
    made["a"].save(target := tmp_path / "net.burnish")
    with pytest.warns(burnish.BurnishWarning, match="is now net.previous.burnish"):
        burnish.optimize(retrained(1e-6), machine="b", **QUICK).save(target)
    assert machines(target) == ["b"]
    assert machines(tmp_path / "net.previous.burnish") == ["a"]


def test_a_second_export_of_one_model_is_merged(made, tmp_path):
    made["a"].save(target := tmp_path / "net")
    again = classifier()
    again.producer_name = "another exporter"
    burnish.optimize(again, machine="b", **QUICK).save(target)
    assert machines(target) == ["b", "a"]


def cut_short(**options):
    package = burnish.optimize(classifier(hidden=128), features(200), time_limit=1e-3, **options)
    assert package.report["ended_early"]
    return package


def test_a_search_that_was_cut_short_leaves_the_better_winner(int8, tmp_path):
    int8.save(target := tmp_path / "net.burnish")
    before = snapshot(target)
    for _ in range(2):
        with pytest.warns(burnish.BurnishWarning, match="keeps its earlier winner"):
            cut_short(**SMALLEST).save(target)
    assert snapshot(target) == before
    assert {path.name for path in tmp_path.iterdir()} == {"net.burnish", "net.unfinished.burnish"}
    assert is_lossless(tmp_path / "net.unfinished.burnish")

    # Under another name it is added, but is not the one that loads here.
    cut_short(machine="late", **SMALLEST).save(target)
    assert machines(target) == [None, "late"]
    assert not is_lossless(target)


def test_a_loaded_package_replaces_a_better_winner(int8, tmp_path):
    int8.save(target := tmp_path / "net.burnish")
    with pytest.warns(burnish.BurnishWarning, match="keeps its earlier winner"):
        unfinished = cut_short(**SMALLEST).save(target)
    assert unfinished == tmp_path / "net.unfinished.burnish"
    with pytest.warns(burnish.BurnishWarning, match="is now net.previous.burnish"):
        assert burnish.load(unfinished).save(target) == target
    assert is_lossless(target)


def test_a_winner_over_the_new_budget_gives_way_and_is_kept(int8, tmp_path):
    int8.save(target := tmp_path / "net.burnish")
    with pytest.warns(burnish.BurnishWarning, match="is now net.previous.burnish"):
        cut_short(goal="size", **QUICK).save(target)
    assert is_lossless(target)
    assert not is_lossless(tmp_path / "net.previous.burnish")


def test_a_finished_search_replaces_its_namesake(int8, tmp_path):
    int8.save(target := tmp_path / "net.burnish")
    burnish.optimize(classifier(hidden=128), features(8), **QUICK).save(target)
    assert is_lossless(target)
    assert list(tmp_path.iterdir()) == [target]
