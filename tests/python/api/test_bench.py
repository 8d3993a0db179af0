"""What each technique buys, against figures that the tests compute themselves."""

import json

import numpy as np
import onnx
import pytest
import torch

import burnish
from burnish._named import _MODELS, open_named
from burnish._sources.pretrained import untrained
from burnish._sources.torch.jit import jit
from tests.support import classifier, features, make_model, normal, reference, run_command, value
from tests.support.torch_helpers import randn


def rows_of(report, batch=1):
    rows = (row for row in report["rows"] if row["batch"] == batch)
    return {(row["technique"], row["name"], row["runtime"]): row for row in rows}


@pytest.fixture(scope="module")
def benched(tmp_path_factory):
    """Samples sorted by class, of which a fifth are labelled against the model."""
    folder = tmp_path_factory.mktemp("bench")
    model = folder / "a|b_<i>.onnx"
    onnx.save(classifier(hidden=64), model)
    x = features(300)
    answers = reference(model, x=x).argmax(1)
    labels = np.where(np.arange(300) % 5 == 0, (answers + 1) % 4, answers)
    order = np.argsort(labels, kind="stable")
    (folder / "data").mkdir()
    np.savez(folder / "data" / "val.npz", x=x[order], labels=labels[order])
    flags = ["--data_dir", "data", "--dataset_size=40", "--batch_size", "1", "8", "--n_runs", "3"]
    flags += ["--threads", "1", "-o", "out.json", "-o", "out.md", "-o", "out.html"]
    out = run_command(["bench", model, *flags], folder).expect(0).out
    return folder, out, json.loads((folder / "out.json").read_text()), answers[order], labels[order]


def test_the_scored_samples_cover_the_classes_and_never_calibrate(benched):
    _, _, report, _, labels = benched
    scored, calibration = (report["samples"][part] for part in ("scored", "calibration"))
    assert np.bincount(labels[scored]).tolist() == [10] * 4
    assert len(calibration) == 100
    assert not set(scored) & set(calibration)


def test_accuracy_and_f1_are_those_of_the_scored_samples(benched):
    _, _, report, answers, labels = benched
    answers, labels = (own[report["samples"]["scored"]] for own in (answers, labels))
    right = answers == labels
    f1 = [2 * (right & (labels == c)).sum() / ((answers == c).sum() + 10) for c in range(4)]
    for batch in (1, 8):
        row = rows_of(report, batch)["cpu", "original", "onnxruntime"]
        assert row["accuracy"] == row["f1_micro"] == pytest.approx(right.mean())
        assert row["f1_macro"] == pytest.approx(np.mean(f1))
        assert row["f1_macro"] != pytest.approx(row["f1_micro"], abs=1e-6)


def test_each_row_has_its_own_figures_or_says_why_not(benched):
    _, out, report, _, _ = benched
    for batch in (1, 8):
        rows = rows_of(report, batch)
        for name, technique in (("static", "quantization"), ("dynamic", "dynamic_quantization")):
            row = rows[technique, f"int8 {name}", "onnxruntime"]
            assert row["integer_share"] == 1
            assert row["bytes"] < rows["cpu", "original", "onnxruntime"]["bytes"]
            assert row["calls"] == 3 * 40 // batch
            assert row["host_bytes"] > 1e6
            time = row["milliseconds"]
            assert time["low"] <= time["value"] <= min(time["high"], row["p90_milliseconds"])
            assert row["milliseconds_per_sample"] == pytest.approx(time["value"] / batch)
        assert rows["pruning", "20% of weights zero", "openvino"]["agreement"] > 0.7
        skipped = rows["dynamic_quantization", "-", "openvino"]
        assert {key for key, value in skipped.items() if value is not None} == {
            *("technique", "name", "runtime", "batch", "skipped")
        }
    assert "not measured: it has no integer kernels" in out


def test_the_models_name_stays_text_in_every_form(benched):
    folder = benched[0]
    assert (folder / "out.md").read_text().startswith(r"## a\|b\_\<i\>.onnx")
    page = (folder / "out.html").read_text()
    assert "a|b_&lt;i&gt;.onnx" in page
    assert "F1 macro" in page


def test_structural_pruning_shrinks_and_a_metric_gives_the_drop(model):
    options = {"types": "pruning", "pruning_ratio": 0.5, "structural_pruning": True, "threads": 1}
    result = burnish.bench(model, features(160), dataset_size=60, **options)
    source, pruned, _ = result.report["rows"]
    assert pruned["bytes"] < 0.8 * source["bytes"]
    assert source["drop"] == 0 < pruned["drop"]
    assert pruned["accuracy"] is None
    assert "Drop (error)" in str(result)


def test_zeroed_weights_are_those_of_an_lstm_too():
    weights = {"w": normal(1, 32, 4, seed=1), "r": normal(1, 32, 8, seed=2)}
    node = onnx.helper.make_node("LSTM", ["x", "w", "r"], ["", "y"], hidden_size=8)
    model = make_model([node], [value("x", [1, 3, 4])], [value("y", [1, 3, 8])], weights)
    result = burnish.bench(model, normal(8, 3, 4), types="pruning", pruning_ratio=0.5, threads=1)
    assert result.report["rows"][1]["drop"] > 0.05


def test_a_few_samples_are_shared_out_with_a_note(model):
    report = burnish.bench(model, features(20), types="quantization", threads=1).report
    assert [len(report["samples"][part]) for part in ("scored", "calibration")] == [15, 5]
    assert any("only 20 samples" in note for note in report["notes"])


def test_a_module_has_rows_for_jit_and_fp16_and_keeps_its_script(tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
    options = {"model_dir": tmp_path / "kept", "model_filename": "net.pt", "threads": 1}
    result = burnish.bench(
        module, randn(20, 8), types="cpu", use_jit=True, use_fp16=True, **options
    )
    rows = {row["runtime"]: row for row in reversed(result.report["rows"])}
    assert rows["torchscript"]["drop"] < 1e-6 < rows["torch-fp16"]["drop"] < 1e-2
    assert rows["torch"]["bytes"] == 2 * rows["torch-fp16"]["bytes"] == 4 * (9 * 32 + 33 * 4)
    assert rows["onnxruntime"]["drop"] < 1e-6
    assert "fp16" in rows_of(result.report)["cpu", "fp16", "onnxruntime"]["skipped"]
    (logits,) = jit("load")(str(tmp_path / "kept" / "net.pt"))(randn(3, 8))
    torch.testing.assert_close(logits, module(randn(3, 8)))


def test_a_script_that_the_user_did_not_name_replaces_nothing(tmp_path):
    (tmp_path / "Linear.torchscript.pt").write_text("theirs")
    options = {"types": "cpu", "use_jit": True, "model_dir": tmp_path, "threads": 1}
    result = burnish.bench(torch.nn.Linear(8, 4), randn(4, 8), **options)
    assert (tmp_path / "Linear.torchscript.pt").read_text() == "theirs"
    jit("load")(str(tmp_path / "Linear.torchscript-2.pt"))
    assert "kept as Linear.torchscript-2.pt" in str(result)


def test_a_short_name_runs_on_a_folder_of_images(cli, shared):
    flags = ["--data-dir", shared / "data", "--dataset-size", 6, "--calibration-size", 4]
    report = cli("bench", "--model_name", "cnn", *flags, "--json").expect(0).json()
    measured = [row for row in report["rows"] if row["skipped"] is None]
    assert {row["technique"] for row in measured} == {
        *("cpu", "quantization", "dynamic_quantization", "pruning")
    }
    assert all(row["accuracy"] is None and row["agreement"] is not None for row in measured)
    assert report["samples"]["count"] == 600


def test_the_untrained_networks_have_their_documented_sizes():
    def weights(make):
        with torch.device("meta"):
            return sum(parameter.numel() for parameter in make().parameters())

    assert weights(untrained.fcn) == 150529 * 224 + 2 * 225 * 224 + 225 * 1000
    assert (
        weights(untrained.cnn) == 76 * 6 + 151 * 12 + 301 * 24 + 601 + 401 * 120 + 121 * 84 + 85000
    )
    assert weights(untrained.Recurrent) == 400 * (50176 + 102 + 99 * 202) + 101 * 1000


@pytest.mark.parametrize("name", [name for name in _MODELS if _MODELS[name].library == "timm"])
def test_random_weights_need_no_download(name, tmp_path):
    named = open_named(name, "", True, tmp_path)
    assert not named.trained
    assert named.found.model.inputs[0][2] == ("batch", 3, 224, 224)


@pytest.mark.parametrize(
    ("arguments", "cause", "next_step"),
    [
        (["resnet19"], "no file or short name 'resnet19'", "resnet, mobilenet"),
        (["resnet", "--type", "fast"], "no type 'fast'", "'dynamic_quantization'"),
        (["resnet", "--model-name", "vit"], "named twice", "once"),
        (["resnet", "--batch-size", "4", "0"], "--batch-size is 0", "1 or more"),
        (["resnet", "--data-dir", "nowhere"], "nowhere is not a folder", "--data"),
        (["resnet", "-o", "table.csv"], "no known ending", ".md"),
        (["net.onnx", "--random-weights"], "with a short name", "Leave them out"),
        (["cnn", "--pretrained-model-name", "a/b"], "takes nothing from 'a/b'", "Leave out"),
    ],
)
def test_bad_options_are_refused_early(cli, arguments, cause, next_step):
    cli.refuses("bench", *arguments, cause=cause, next_step=next_step)
