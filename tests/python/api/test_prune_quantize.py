"""`burnish prune` and `burnish quantize`."""

import numpy as np
import onnx
import onnxruntime
import pytest

import burnish
from tests.support import classifier, embedding, features, reference


@pytest.fixture
def wide(tmp_path):
    onnx.save(classifier(hidden=128), tmp_path / "wide.onnx")
    np.savez(tmp_path / "rows.npz", x=features(1024))
    return ("wide.onnx", "--data", "rows.npz", "--batch", 16, "--threads", 1)


def weights_of(path):
    return [onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer if t.dims[1:]]


def error_of(path, source):
    x = features(500, seed=9)
    got = onnxruntime.InferenceSession(path).run(None, {"x": x})[0]
    want = reference(source, x=x)
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def reported_drop(report):
    return report["candidates"][report["winner"]]["drop"]["value"]


def test_structured_pruning_shrinks_the_file_and_reports_its_true_error(cli, wide, tmp_path):
    report = cli("prune", *wide, "--ratio", "30%", "--json").expect(0).json()
    path = tmp_path / "wide.pruned.onnx"
    before = sum(w.size for w in weights_of(tmp_path / "wide.onnx"))
    assert 0.68 < sum(w.size for w in weights_of(path)) / before < 0.8
    assert reported_drop(report) == pytest.approx(error_of(path, tmp_path / "wide.onnx"), rel=0.15)


def test_unstructured_pruning_says_that_zeros_save_nothing(cli, wide, tmp_path):
    text = cli("prune", *wide, "--unstructured", "-o", "sparse.onnx").expect(0).out
    weights = np.concatenate([w.ravel() for w in weights_of(tmp_path / "sparse.onnx")])
    assert np.mean(weights == 0) == pytest.approx(0.2, abs=1e-4)
    assert "multiply zeros like any other weight" in text
    assert "no budget" in text


def test_a_missed_budget_writes_nothing(cli, wide, tmp_path):
    finished = cli("prune", *wide, "--ratio", 0.9, "--max-drop", "1%").expect(1)
    assert "is not saved: over the budget" in finished.out
    assert not (tmp_path / "wide.pruned.onnx").exists()


@pytest.mark.parametrize(("ranges", "op"), [("static", "QuantizeLinear"), (None, "MatMulInteger")])
def test_quantize_writes_a_file_that_the_stock_runtime_runs(tmp_path, ranges, op):
    source = classifier(hidden=64)
    changed = burnish.quantize(source, features(600), ranges=ranges, max_drop="10%", threads=1)
    assert changed.passed
    assert "100% of multiplications in integer kernels" in str(changed)
    changed.save(tmp_path / "int8.onnx")
    assert op in {node.op_type for node in onnx.load(tmp_path / "int8.onnx").graph.node}
    assert 0 < error_of(tmp_path / "int8.onnx", source) < 0.1


def test_bad_requests_are_refused_before_any_work(cli, wide):
    cli.refuses("prune", *wide, "--ratio", 0, cause="the ratio is 0", next_step="such as 0.2")
    cli.refuses("prune", *wide, "--ratio", 20, cause="would mean 2000%", next_step="Write 20%")
    cli.refuses("quantize", *wide, "--ranges", "x", cause="no ranges 'x'", next_step="'static'")
    cli.refuses("quantize", *wide, "-o", "wide.onnx", cause="one of the inputs", next_step="-o")


def test_a_model_with_nothing_to_change_says_so():
    tokens = np.zeros((40, 3), np.int64)
    with pytest.raises(burnish.Unsupported, match="no channels, heads or blocks"):
        burnish.prune(embedding(), tokens)
    with pytest.raises(burnish.Unsupported, match="no layer that this kind of int8 takes"):
        burnish.quantize(embedding(), tokens)
    with pytest.raises(TypeError, match="time_limit"):
        burnish.prune(embedding(), tokens, time_limit=1)
