"""Exports that take the engine along, as a library for stock ONNX Runtime."""

import html
import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import burnish
from tests.support import (
    ON_ENGINE,
    QUICK,
    assert_close,
    classifier,
    features,
    make_model,
    normal,
    reference,
    value,
)
from tests.support.stock import run_stock

LIBRARY = "libburnish_engine.so"


def whole():
    return classifier(hidden=256)


def mixed():
    """The engine has no Hardmax, so it gets two regions. They give floats and integers."""
    model = whole()
    nodes = list(model.graph.node)
    nodes[2].input[0] = "raised"
    nodes[2:2] = [
        helper.make_node("Shape", ["b"], ["sizes"]),
        helper.make_node("Hardmax", ["b"], ["peak"]),
        helper.make_node("Add", ["b", "peak"], ["sum"]),
        helper.make_node("Reshape", ["sum", "sizes"], ["raised"]),
    ]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.graph.output.append(value("sizes", None, TensorProto.INT64))
    return model


def convolutional():
    """It reads its features as a small image."""
    nodes = [
        helper.make_node("MatMul", ["x", "spread"], ["wide"]),
        helper.make_node("Reshape", ["wide", "shape"], ["image"]),
        helper.make_node("Conv", ["image", "filters"], ["sums"], pads=[1, 1, 1, 1]),
        helper.make_node("Relu", ["sums"], ["logits"]),
    ]
    width = features(1).shape[1]
    weights = {
        "spread": normal(width, 32 * 16),
        "shape": np.array([0, 32, 4, 4]),
        "filters": normal(64, 32, 3, 3),
    }
    return make_model(
        nodes, [value("x", ["batch", width])], [value("logits", ["batch", 64, 4, 4])], weights
    )


def export_of(model, folder, data, **options):
    """The saved package, and the folder of its export."""
    burnish.optimize(model, data, **ON_ENGINE, **options).save(folder / "net.burnish")
    burnish.export(folder / "net.burnish", folder / "first", to="engine")
    return folder / "net.burnish", shutil.move(folder / "first", folder / "out")


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    int8 = {"max_drop": 0.1, "goal": "size", "time_limit": 20}
    return {
        "whole": export_of(whole(), tmp_path_factory.mktemp("whole"), features(8)),
        "mixed": export_of(mixed(), tmp_path_factory.mktemp("mixed"), features(8)),
        "int8": export_of(whole(), tmp_path_factory.mktemp("int8"), features(256), **int8),
        "int8 maps": export_of(
            convolutional(), tmp_path_factory.mktemp("maps"), features(256), metric="error", **int8
        ),
    }


def open_session(folder, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.register_custom_ops_library(str(folder / LIBRARY))
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("kind", "regions"), [("whole", 1), ("mixed", 2), ("int8", 1), ("int8 maps", 1)]
)
def test_onnx_runtime_alone_gives_the_packages_bits(exports, environments, kind, regions):
    package, folder = exports[kind]
    settings = json.loads((folder / "settings.json").read_text())
    assert (settings["runtime"], settings["lossless"]) == ("burnish", "int8" not in kind)
    assert settings["files"] == [LIBRARY, "model.onnx", "model.onnx.data", "settings.json"]
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    external = {t.name for t in graph.initializer if t.data_location == TensorProto.EXTERNAL}
    assert {node.input[0] for node in graph.node if node.op_type == "Region"} == external
    assert len(external) == regions

    calls = [{"x": features(rows)} for rows in (1, 70, 0, 3)]
    calls[-1]["x"][1, 0] = np.nan
    answers = run_stock("onnxruntime", folder, calls, environments)
    for call, answer in zip(calls, answers, strict=True):
        expected = burnish.load(package).run(call)
        assert answer.keys() == expected.keys()
        for name, array in answer.items():
            np.testing.assert_array_equal(array, expected[name], strict=True)


def test_sessions_of_several_exports_serve_several_callers_in_one_process(exports):
    x = features(200)
    cases = [
        (open_session(folder, threads), burnish.load(package).run({"x": x})["logits"])
        for package, folder in exports.values()
        for threads in (1, 2, 5)
    ]

    def check(case):
        np.testing.assert_array_equal(case[0].run(["logits"], {"x": x})[0], case[1])

    with ThreadPoolExecutor(3) as callers:
        list(callers.map(check, [case for case in cases for _ in range(6)]))


def test_a_mixed_model_is_right_and_its_profile_has_the_layers_of_both_runtimes(exports):
    package = burnish.load(exports["mixed"][0])
    assert_close(package.run({"x": features(5)})["logits"], reference(mixed(), x=features(5)))
    layers = burnish.profile(package, threads=2).report["layers"]
    products = [layer["milliseconds"] for layer in layers if layer["op"] == "MatMul"]
    assert len(products) == 3
    assert all(products)
    assert "Hardmax" in json.dumps(layers)
    assert "Region" not in json.dumps(layers)


def test_the_library_stands_alone(exports):
    library = exports["whole"][1] / LIBRARY
    symbols = output_of("nm", "-D", "--defined-only", "--format=just-symbols", library)
    assert symbols.split() == ["RegisterCustomOps"]
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", output_of("readelf", "-d", library))
    system = {"libc", "libdl", "libpthread", "libm", "libgcc_s", "libstdc++"}
    assert {name for name in needed if not name.startswith("ld-")} <= system


def test_the_library_refuses_another_versions_model(exports, tmp_path):
    data = shutil.copytree(exports["whole"][1], tmp_path / "out") / "model.onnx.data"
    name = f"Burnish {burnish.__version__}".encode()
    data.write_bytes(data.read_bytes().replace(name, name[:-1] + b"x"))
    with pytest.raises(Exception, match="Use the library that came with the model"):
        open_session(data.parent)


def test_the_reports_snippet_runs_in_the_export(exports):
    package, folder = exports["int8"]
    page = (package / "report.html").read_text(encoding="utf-8")
    assert "--to engine" in page
    code = html.unescape(re.sub("<.*?>", "", re.search("<pre>(.*)</pre>", page, re.DOTALL)[1]))
    subprocess.run([sys.executable, "-c", code + "\nassert outputs"], cwd=folder, check=True)


def test_onnx_stays_stock_and_says_what_that_gives_up(exports, tmp_path):
    report = burnish.export(exports["int8"][0], tmp_path, to="onnx").report
    assert (report["runtime"], report["lossless"]) == ("onnxruntime", True)
    (note,) = report["notes"]
    assert "which --to engine includes. The export takes" in note
    assert "--runtime onnxruntime" in note
    (logits,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": features(2)})
    assert_close(logits, reference(whole(), x=features(2)))


def test_a_package_that_the_engine_serves_loads_no_other_runtime(exports):
    script = """
import sys, burnish
burnish.load(sys.argv[1])([[0.0] * 16])
print(open("/proc/self/maps").read())
"""
    for kind, loads in [("int8", False), ("mixed", True)]:
        mapped = output_of(sys.executable, "-c", script, exports[kind][0])
        assert ("libonnxruntime" in mapped) == loads


def test_the_command_names_its_folder_and_refuses_a_package_without_the_engine(cli, exports):
    printed = cli("export", exports["int8"][0], "--to", "engine").expect(0).out
    assert f'register_custom_ops_library("net-engine/{LIBRARY}")' in printed
    assert "the largest difference is 0." in printed
    burnish.optimize(classifier(), **QUICK).save(cli.folder / "stock.burnish")
    export = "export", "stock.burnish", "--to", "engine", "-o", "out"
    cli.refuses(*export, cause="no variant to export for", next_step="--runtime burnish")
