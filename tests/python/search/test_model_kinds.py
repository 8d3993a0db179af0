"""Models that are not a plain float classifier, from the file to a saved package's answers."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import burnish
from tests.support import assert_close, classifier, features, make_model, normal, reference, value

node = helper.make_node


def fixed_batch():
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    model = make_model(nodes, [value("x", [4, 8])], [value("y", [4, 8])], {"w": normal(8, 8)})
    return model, {"x": normal(50, 8)}, {"x": normal(4, 8)}


def scalar_input():
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("Mul", ["a", "gain"], ["y"])]
    inputs = [value("x", ["n", 8]), value("gain", [])]
    model = make_model(nodes, inputs, [value("y", ["n", 8])], {"w": normal(8, 8)})
    call = {"x": normal(3, 8), "gain": np.array(2, np.float32)}
    return model, {"x": normal(50, 8), "gain": np.linspace(1, 2, 50)}, call


def other_floats(dtype):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model = make_model(
        [node("MatMul", ["x", "w"], ["y"])],
        [value("x", ["n", 8], code)],
        [value("y", ["n", 8], code)],
        {"w": normal(8, 8).astype(dtype)},
    )
    return model, {"x": normal(50, 8)}, {"x": normal(2, 8).astype(dtype)}


def grouped_1d_convolution():
    nodes = [node("Conv", ["x", "w"], ["a"], group=2), node("Conv", ["a", "v"], ["y"], group=8)]
    weights = {"w": normal(8, 3, 5), "v": normal(8, 1, 3)}
    model = make_model(nodes, [value("x", ["n", 6, "t"])], [value("y", ["n", 8, None])], weights)
    batches = [{"x": normal(10, 6, length, seed=length)} for length in range(20, 26)]
    return model, batches, {"x": normal(2, 6, 40)}


def data_dependent_shape():
    nodes = [node("Relu", ["x"], ["a"]), node("NonZero", ["a"], ["y"])]
    model = make_model(nodes, [value("x", ["n", 3])], [value("y", [2, None], TensorProto.INT64)])
    return model, {"x": normal(300, 3)}, {"x": normal(5, 3)}


def not_a_number():
    nodes = [node("Log", ["x"], ["a"]), node("MatMul", ["a", "w"], ["y"])]
    model = make_model(nodes, [value("x", ["n", 4])], [value("y", ["n", 4])], {"w": normal(4, 4)})
    return model, {"x": normal(50, 4) + 2}, {"x": np.abs(normal(2, 4)) + 1}


def newest_versions():
    model = classifier(opset=onnx.defs.onnx_opset_version())
    model.ir_version = onnx.IR_VERSION
    return model, {"x": features(50)}, {"x": features(2)}


def weights_listed_as_inputs():
    model = classifier()
    model.graph.input.extend(value(w.name, w.dims) for w in model.graph.initializer)
    return model, {"x": features(50)}, {"x": features(2)}


def one_sample():
    return classifier(), {"x": features(1)}, {"x": features(2)}


KINDS = {
    "fixed batch": fixed_batch,
    "scalar input": scalar_input,
    "float16": lambda: other_floats(np.float16),
    "float64": lambda: other_floats(np.float64),
    "grouped 1-D convolution": grouped_1d_convolution,
    "data-dependent shape": data_dependent_shape,
    "not a number": not_a_number,
    "newest versions": newest_versions,
    "weights listed as inputs": weights_listed_as_inputs,
    "one sample": one_sample,
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_package_answers_as_the_model_does(kind, tmp_path):
    model, data, call = KINDS[kind]()
    burnish.optimize(model, data, max_drop=0.05, threads=1).save(tmp_path)
    got = burnish.load(tmp_path).run(call)
    (answer,) = got.values()
    expected = reference(model, **call)
    assert (answer.dtype, answer.shape) == (expected.dtype, expected.shape)
    difference = answer.astype(float) - expected
    assert np.linalg.norm(difference) <= 0.1 * np.linalg.norm(expected.astype(float))


def test_a_final_softmax_is_judged_as_strictly_as_logits():
    plain = classifier(hidden=64)
    scale = onnx.numpy_helper.from_array(normal(64, 4, seed=4), "w3")
    plain.graph.initializer[2].CopyFrom(scale)
    softmax = onnx.ModelProto()
    softmax.CopyFrom(plain)
    softmax.graph.node.append(node("Softmax", ["logits"], ["p"]))
    softmax.graph.output[0].name = "p"

    def static_int8_drop(model):
        options = {"ranges": "static", "metric": "top1", "threads": 1}
        report = burnish.quantize(model, features(2000), **options).report
        assert "expected loss" in report["gate"]["metric_detail"]
        return report["candidates"][report["winner"]]["drop"]["value"]

    drop = static_int8_drop(plain)
    assert drop > 0
    assert static_int8_drop(softmax) == pytest.approx(drop, rel=1e-3)


def test_external_data_behind_the_hub_caches_links(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    model = classifier(hidden=64)
    expected = reference(model, x=features(3))
    onnx.save(model, blobs / "model.onnx", save_as_external_data=True, location="model.data")
    for name, blob in (("model.onnx", "aa"), ("model.data", "bb")):
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")

    package = burnish.optimize(snapshot / "model.onnx", features(8), threads=1)
    assert not [row for row in package.report["candidates"] if row["outcome"] == "failed"]
    package.save(tmp_path / "saved")
    (blobs / "bb").unlink()
    assert_close(burnish.load(tmp_path / "saved")(features(3)), expected)
