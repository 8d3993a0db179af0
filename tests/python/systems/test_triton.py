"""Model repositories, on the real server."""

import platform

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import burnish
import burnish.navigator as nav
from tests.support import (
    ON_ENGINE,
    QUICK,
    assert_close,
    classifier,
    embedding,
    features,
    make_model,
    normal,
    reference,
    snapshot,
    value,
)
from tests.support.triton_server import serve

needs_server = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the server's wheel is for x86-64"
)
# What would end a string or begin a comment in config.pbtxt.
ODD_NAME = 'best "class" \\ # é'


def scorer():
    """Its inputs and outputs include some of the shape [batch]."""
    nodes = [
        helper.make_node("ReduceSum", ["x", "axis"], ["sum"], keepdims=0),
        helper.make_node("Add", ["sum", "offset"], ["score"]),
        helper.make_node("ArgMax", ["x"], ["class"], axis=1, keepdims=0),
    ]
    inputs = [value("x", ["batch", 16]), value("offset", ["batch"])]
    outputs = [value("score", ["batch"]), value("class", ["batch"], TensorProto.INT64)]
    return make_model(nodes, inputs, outputs, {"axis": np.array([1])})


def unbatched():
    node = helper.make_node("Transpose", ["x"], [ODD_NAME])
    return make_model([node], [value("x", [2, 3])], [value(ODD_NAME, [3, 2])])


@pytest.fixture(scope="module")
def on_engine():
    return burnish.optimize(classifier(), features(8), **ON_ENGINE)


@pytest.fixture(scope="module")
def server(saved, model, on_engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("triton")
    repository = folder / "repository"

    def add(name, source, data, **options):
        package = burnish.optimize(source, data, **QUICK)
        burnish.export(package, repository, to="triton", name=name, **options)

    burnish.export(saved, repository, to="triton", warmup=True, response_cache=True)
    for backend in (None, "onnxruntime"):
        burnish.export(on_engine, repository, to="triton", name="engine", backend=backend)
    onnx.save(classifier(hidden=64), wider := folder / "wider.onnx", save_as_external_data=True)
    add("net", wider, features(8))
    add("scorer", scorer(), {"x": features(8), "offset": normal(8)}, warmup=True)
    add("tokens", embedding(), [np.ones((2, n), np.int64) for n in (3, 5)], warmup=True)
    add("unbatched", unbatched(), None)
    package = nav.onnx.optimize(model, [features(2)], runners=("OnnxCPU",), threads=1)
    add_model = nav.triton.model_repository.add_model_from_package
    assert add_model(repository, "navigated", package, model_version=3) == repository / "navigated"
    if not has_narrow_openvino():
        burnish.export(saved, repository, to="triton", name="on_openvino", backend="openvino")
    (folder / "server").mkdir()
    with serve(repository, folder / "server") as running:
        yield running


def has_narrow_openvino():
    hardware = burnish.optimize(classifier(), **QUICK).report["hardware"]
    return hardware["architecture"] != "x86_64" or any("bf16" in f for f in hardware["features"])


@needs_server
@pytest.mark.parametrize("protocol", ["http", "grpc"])
class TestAnswers:
    def test_each_version_is_its_own_model(self, server, protocol):
        calls = [{"x": features(rows)} for rows in (1, 3)]
        for version, hidden in [(1, 32), (2, 64), ("", 64)]:
            answers = server.infer(protocol, "net", calls, version)
            for call, answer in zip(calls, answers, strict=True):
                assert_close(answer["logits"], reference(classifier(hidden), **call))

    def test_values_with_only_a_batch_axis(self, server, protocol):
        x, offset = features(3), normal(3, 1)
        (answer,) = server.infer(protocol, "scorer", [{"x": x, "offset": offset}])
        assert_close(answer["score"], x.sum(1, keepdims=True) + offset)
        assert answer["class"].tolist() == x.argmax(1)[:, None].tolist()

    def test_lengths_vary(self, server, protocol):
        calls = [{"input_ids": np.arange(2 * n).reshape(2, n)} for n in (1, 9)]
        for call, answer in zip(calls, server.infer(protocol, "tokens", calls), strict=True):
            assert_close(answer["vectors"], reference(embedding(), **call))

    def test_a_model_without_a_batch_and_with_an_odd_name(self, server, protocol):
        (answer,) = server.infer(protocol, "unbatched", [{"x": normal(2, 3)}])
        assert_close(answer[ODD_NAME], normal(2, 3).T)

    def test_a_version_on_the_engine_beside_a_stock_one(self, server, on_engine, protocol):
        assert server.get("models/engine/config")["model_operations"]["op_library_filename"]
        x = features(3)
        (own,), (stock,) = (server.infer(protocol, "engine", [{"x": x}], v) for v in (1, 2))
        np.testing.assert_array_equal(own["logits"], on_engine(x))
        assert_close(stock["logits"], on_engine(x))

    def test_from_navigator(self, server, model, protocol):
        (answer,) = server.infer(protocol, "navigated", [{"x": features(2)}], 3)
        assert_close(answer["logits"], reference(model, x=features(2)))


@needs_server
def test_the_server_reads_the_settings(server):
    config = server.get("models/net/config")
    assert config["max_batch_size"] > 1
    assert "dynamic_batching" in config
    assert config["instance_group"][0]["kind"] == "KIND_CPU"
    assert config["parameters"]["intra_op_thread_count"]["string_value"].isdigit()
    assert len(config["model_warmup"]) == 1
    assert server.get("models/unbatched/config")["max_batch_size"] == 0
    server.infer("http", "net", [{"x": features(1, seed=9)}] * 3, 1)
    assert server.statistics["inference_stats"]["cache_hit"]["count"] >= 2


@needs_server
def test_openvinos_back_end_serves_or_is_refused(server, saved, model, tmp_path):
    if has_narrow_openvino():
        with pytest.raises(burnish.Unsupported, match="cannot be held to f32"):
            burnish.export(saved, tmp_path, to="triton", backend="openvino")
    else:
        (answer,) = server.infer("grpc", "on_openvino", [{"x": features(3)}])
        assert_close(answer["logits"], reference(model, x=features(3)))


def test_versions_share_a_config_that_may_be_edited(cli, saved):
    export = "export", saved, "--to", "triton"
    assert cli(*export, "--max-batch", "8", "--json").expect(0).json()["version"] == 1
    config = cli.folder / "model_repository" / "net" / "config.pbtxt"
    assert "max_batch_size: 8\n" in config.read_text()
    config.write_text(edited := config.read_text().replace("size: 8", "size: 6"))
    assert "keeps its own" in cli(*export).expect(0).out
    assert config.read_text() == edited
    assert (config.parent / "2" / "model.onnx").exists()
    cli.refuses(*export, "--model-version", "2", cause="exists", next_step="--replace")
    cli(*export, "--model-version", "2", "--replace", "--max-batch", "0").expect(0)
    assert "max_batch_size: 0\n" in config.read_text()


def test_only_a_config_that_loads_the_engine_gets_its_versions(on_engine, tmp_path):
    def export(**options):
        return burnish.export(on_engine, tmp_path, to="triton", name="net", max_batch=0, **options)

    config = tmp_path / "net" / "config.pbtxt"
    assert "--backend engine includes" in str(export(backend="onnxruntime"))
    assert "model_operations" not in config.read_text()
    assert "does not load this engine" in str(export())
    assert not list(tmp_path.rglob("*.so"))
    with pytest.raises(burnish.Unsupported, match="only --replace changes it"):
        export(backend="engine")

    assert "op_library_filename" in str(export(replace=True))
    (library,) = tmp_path.rglob("*.so")
    assert library.parent == config.parent
    assert f'op_library_filename: "{library}"' in config.read_text()
    config.write_text(config.read_text().replace(str(tmp_path), "/models"))
    assert export().report["runtime"] == "burnish"
    assert "no longer loads the engine" in str(export(backend="onnxruntime", replace=True))


def test_another_interface_does_not_join_a_model(saved, tmp_path):
    burnish.export(saved, tmp_path, to="triton")
    before = snapshot(tmp_path)
    with pytest.raises(burnish.InputError, match="other inputs or outputs"):
        burnish.export(burnish.optimize(unbatched(), **QUICK), tmp_path, to="triton", name="net")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("node", "output", "cause"),
    [
        (helper.make_node("NonZero", ["x"], ["y"]), value("y", [2, "n"], 7), "no config of Triton"),
        (helper.make_node("Cast", ["x"], ["y"], to=11), value("y", [2, 3], 11), "has no f64"),
    ],
    ids=["bounded axis", "float64"],
)
def test_what_openvinos_back_end_cannot_load_is_refused(tmp_path, node, output, cause):
    package = burnish.optimize(make_model([node], [value("x", [2, 3])], [output]), **QUICK)
    with pytest.raises(burnish.Unsupported, match=f"{cause}|cannot be held to f32"):
        burnish.export(package, tmp_path, to="triton", name="net", backend="openvino")


def test_a_batch_needs_a_batch_axis(tmp_path):
    package = burnish.optimize(unbatched(), **QUICK)
    with pytest.raises(burnish.InputError, match="no batch axis"):
        burnish.export(package, tmp_path, to="triton", name="net", max_batch=4)
