"""Navigator's interface on ONNX files, its archives, and its faults that need no framework."""

import inspect
import io
import json
import os
import signal
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import burnish
import burnish.navigator as nav
from burnish._sources.nav_file import read_source
from burnish.navigator._samples import chosen_items
from burnish.navigator.exceptions import ModelNavigatorRuntimeAnalyzerError
from tests.support import (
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

QUICK = {"runners": ("OnnxCPU",), "threads": 1}
ON_OPENVINO = nav.SelectedRuntimeStrategy("onnx", "OpenVINOCPU")
ITEMS = [features(count, seed) for seed, count in enumerate([3, 2, 3, 3])]


def file_of(model, folder, **options):
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


def rewritten(source, target, changes):
    """A copy of a zip with some members replaced, added, or for None left out."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name, data in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if data is not None:
                new.writestr(name, data)
    return target


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.fixture(scope="module")
def package(model):
    return nav.onnx.optimize(model, ITEMS, **QUICK)


@pytest.fixture(scope="module")
def archive(package, tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "net.nav"
    nav.package.save(package, path, save_data=True)
    return path


@pytest.fixture
def linear(shared):
    return shared / "reference/linear.nav"


def test_runner(package, model):
    with package.get_runner() as runner:
        assert_close(runner.infer({"x": features(5)})["logits"], reference(model, x=features(5)))
    assert runner.name() == "OnnxCPU"
    assert runner.input_metadata["x"].shape == (-1, 16)
    assert runner.output_metadata["logits"].dtype == np.float32
    assert package.result.report["samples"]["batch"] == 3


def test_a_notebook_shows_a_result_but_starts_no_search(package, linear):
    assert package._repr_html_() == package.result._repr_html_()
    assert nav.package.load(linear)._repr_html_() is None


def test_strategies_are_tried_in_order(package):
    too_tight = nav.MaxThroughputWithLatencyBudgetStrategy(1e-9)
    tensorrt = nav.SelectedRuntimeStrategy("trt-fp16", "TensorRT")
    with pytest.raises(ModelNavigatorRuntimeAnalyzerError) as caught:
        package.get_runner([too_tight, tensorrt])
    assert "latency_budget=1e-09): the fastest takes" in str(caught.value)
    assert "can run as onnx/BurnishCPU, onnx/OnnxCPU, onnx/OpenVINOCPU" in str(caught.value)
    roomy = nav.MaxThroughputWithLatencyBudgetStrategy(1e9)
    assert package.get_runner([too_tight, roomy, ON_OPENVINO]).name() == "OnnxCPU"


def test_a_runner_that_did_not_win_can_be_selected(package, model):
    runner = package.get_runner([ON_OPENVINO, nav.MinLatencyStrategy()])
    assert runner.name() == "OpenVINOCPU"
    assert_close(runner.infer({"x": features(5)})["logits"], reference(model, x=features(5)))


def test_options_without_meaning_are_reported_before_the_data_is_read(model):
    def dataloader():
        raise EOFError
        yield

    with pytest.warns(burnish.BurnishWarning) as caught, pytest.raises(EOFError):
        nav.onnx.optimize(
            model,
            dataloader(),
            target_formats=(nav.Format.ONNX, nav.Format.TENSORRT, "trt"),
            target_device=nav.DeviceKind.CUDA,
            runners=("OnnxCUDA",),
            optimization_profile=nav.OptimizationProfile(batch_sizes=[1, 4], max_trials=5),
            custom_configs=[
                nav.TensorRTConfig(precision=nav.TensorRTPrecision.FP16),
                nav.OnnxConfig(opset=13),
                nav.TorchConfig(autocast=False),
            ],
        )
    assert [str(warning.message).split(" has no meaning")[0] for warning in caught] == [
        "target_formats=TENSORRT",
        "runners=OnnxCUDA",
        "target_device='cuda'",
        "OptimizationProfile.batch_sizes=[1]",
        "OptimizationProfile(max_trials)",
        "TensorRTConfig(precision)",
        "OnnxConfig(opset)",
    ]
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runners": ["OnxCPU"]}, "there is no runner 'OnxCPU'.\nChoose from TorchCPU"),
        ({"target_formats": ["onx"]}, "target_formats has 'onx', which is no Format"),
        ({"sample_count": 0}, "sample_count is 0"),
        ({"dataloader": []}, "the dataloader gave no items"),
        ({"dataloader": {"x": ITEMS[0]}}, "the dataloader is of type dict"),
        ({"dataloader": [(ITEMS[0], ITEMS[0])]}, r"has 2 tensors, but .* inputs are \['x'\]"),
        ({"custom_configs": [{"opset": 13}]}, "custom_configs has an item of type dict"),
        ({"optimization_profile": nav.OptimizationProfile(2, [4])}, "batch_sizes has 4, but"),
        ({"model": "absent.onnx"}, "absent.onnx cannot be read as an ONNX model"),
    ],
)
def test_bad_options(model, options, message):
    with pytest.raises(burnish.InputError, match=message):
        nav.onnx.optimize(**{"model": model, "dataloader": ITEMS} | options)


def test_sample_count_keeps_later_extremes():
    items = [np.zeros((1, length)) for length in (4, 4, 4, 9, 6, 2)]
    assert [item.shape[1] for item in chosen_items(items, 2, every=False)] == [4, 4, 9, 2]
    assert len(list(chosen_items(iter(lambda: [items[0]], None), 3, every=False))) == 3


@pytest.mark.parametrize(
    ("profile", "batch"), [({"batch_sizes": [8]}, 8), ({"max_batch_size": 2}, 2)]
)
def test_the_profile_sets_the_timed_batch(package, profile, batch):
    profile = nav.OptimizationProfile(**profile)
    again = nav.package.optimize(package, optimization_profile=profile, **QUICK)
    assert again.result.report["samples"]["batch"] == batch


def test_without_batching_an_item_is_a_whole_call(tmp_path):
    nodes = [helper.make_node("MatMul", ["file", "b"], ["y"])]
    model = make_model(nodes, [value("file", [2, 3]), value("b", [3, 4])], [value("y", [2, 4])])
    path, item = file_of(model, tmp_path), (normal(2, 3), normal(3, 4))
    with pytest.raises(burnish.InputError, match=r"\[\[2, 3\], \[3, 4\]\].*\nPass batching=False"):
        nav.onnx.optimize(path, [item])

    nav.package.save(nav.onnx.optimize(path, [item], batching=False, **QUICK), tmp_path / "a.nav")
    again = nav.package.optimize(nav.package.load(tmp_path / "a.nav"), **QUICK)
    assert_close(again.get_runner().infer({"file": item[0], "b": item[1]})["y"], item[0] @ item[1])
    (result,) = nav.package.profile(again).models["onnx"].runners["OnnxCPU"].detailed[0]
    assert result.batch_size is None


def test_profile(package, tmp_path):
    results = nav.package.profile(package, ITEMS[:2], max_batch_size=6, window_size=3)
    detailed = results.models["onnx"].runners["OnnxCPU"].detailed
    assert {item: [r.batch_size for r in each] for item, each in detailed.items()} == {
        0: [1, 2, 4, 6],
        1: [1, 2, 4, 6],
    }
    last = detailed[1][-1]
    assert last.request_count == 3
    assert last.throughput == pytest.approx(6000 / last.avg_latency, rel=0.05)
    results.to_file(tmp_path / "profile.yaml")
    stored = json.loads((tmp_path / "profile.yaml").read_text())
    assert stored["models"]["onnx"]["runners"]["OnnxCPU"]["detailed"]["1"][-1] == vars(last)


def test_a_loaded_runner_outlives_its_package(archive, model):
    runner = nav.package.load(archive).get_runner()
    assert_close(runner.infer({"x": features(5)})["logits"], reference(model, x=features(5)))


def test_save_replaces_a_file_only_if_asked(package, tmp_path):
    (path := tmp_path / "net.nav").write_text("mine")
    with pytest.raises(FileExistsError, match="Pass override=True"):
        nav.package.save(package, path)
    with pytest.raises(FileExistsError, match="is a folder"):
        nav.package.save(package, tmp_path, override=True)
    assert snapshot(tmp_path) == {path: b"mine"}
    nav.package.save(package, path, override=True)
    assert list(tmp_path.iterdir()) == [path]
    assert zipfile.is_zipfile(path)


def test_samples_are_saved_only_if_asked(package, archive, tmp_path):
    path, samples = read_source(archive, tmp_path / "with")
    assert_close([samples.get(i)["x"] for i in range(len(samples))], np.concatenate(ITEMS))
    assert_close(reference(path, x=ITEMS[0]), reference(classifier(), x=ITEMS[0]))

    nav.package.save(package, tmp_path / "bare.nav")
    assert read_source(tmp_path / "bare.nav", tmp_path / "without")[1] is None
    assert ITEMS[0].tobytes() in archive.read_bytes()
    assert ITEMS[0].tobytes() not in (tmp_path / "bare.nav").read_bytes()

    bare = nav.package.optimize(nav.package.load(tmp_path / "bare.nav"), **QUICK)
    assert bare.result.report["samples"]["batch"] == len(ITEMS[0])
    assert nav.package.profile(bare, window_size=1).models["onnx"].runners["OnnxCPU"].detailed


def test_navigators_own_file(linear, tmp_path):
    path, samples = read_source(linear, tmp_path)
    assert len(samples) == 10
    assert samples.get(0)["input__0"].shape == (5,)
    runner = nav.package.load(linear).get_runner()
    outputs = runner.infer({"input__0": normal(4, 5)})
    assert_close(outputs["output__0"], reference(path, input__0=normal(4, 5)))


def test_the_command_reads_navigators_file(cli, linear):
    finished = cli("optimize", linear, "--runtime", "onnxruntime", "--threads", "1", "--json")
    samples = finished.expect(0).json()["samples"]
    assert (samples["count"], samples["random"]) == (10, False)


def test_a_wrong_export_in_navigators_file_is_reported(linear, tmp_path):
    changes = {"model_output/correctness/00.npz": npz(output__0=normal(7) + 5)}
    package = nav.package.load(rewritten(linear, tmp_path / "wrong.nav", changes))
    with pytest.warns(burnish.BurnishWarning, match="does not give the 'output__0' that is stored"):
        package.get_runner()


def with_external_weights(location):
    model = classifier()
    weights = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weights, location)
    weights.ClearField("raw_data")
    return model.SerializeToString()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a sample was unpickled",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"onnx/model.onnx": None}, "holds no ONNX model"),
        ({"status.yaml": None}, "another kind of zip: it has no status.yaml"),
        ({"onnx/model.onnx": with_external_weights("w.data")}, "lacks 'onnx/w.data'"),
        (
            {"onnx/model.onnx": with_external_weights("../../out"), "onnx/../../out": b""},
            "names 'onnx/../../out', which is outside it",
        ),
        (
            {"model_input/correctness/00.npz": npz(input__0=np.array([Trap()]))},
            "nav: model_input/correctness/00.npz: .* never loaded",
        ),
        ({"burnish.json": '{"format": 2}'}, "has format 2, not 1.\nUpgrade Burnish"),
        ({"burnish.json": "[]"}, "cannot be read as a .nav file"),
    ],
)
def test_bad_archives(linear, tmp_path, changes, message):
    path = rewritten(linear, tmp_path / "bad.nav", changes)
    (folder := tmp_path / "unpacked").mkdir()
    with pytest.raises(burnish.Error, match=message):
        read_source(path, folder)
    with pytest.raises(burnish.Error, match=message):
        nav.package.load(path)
    assert sorted(tmp_path.iterdir()) == [path, folder]


def test_a_truncated_archive(archive, tmp_path):
    (path := tmp_path / "short.nav").write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(burnish.InputError, match=r"short\.nav is cut short"):
        nav.package.load(path)


def test_a_script_gets_its_arguments_imports_and_exit_status(cli):
    (cli.folder / "job").mkdir()
    (cli.folder / "job/sibling.py").write_text("STATUS = 7")
    (cli.folder / "job/script.py").write_text(
        "import multiprocessing, sys, sibling, burnish.navigator\n"
        "import model_navigator.api.config, model_navigator.triton.model_repository\n"
        "from model_navigator.exceptions import ModelNavigatorError\n"
        "from model_navigator.runtime_analyzer.strategy import MinLatencyStrategy\n"
        "assert model_navigator.api.config.Format is burnish.navigator.Format\n"
        "if __name__ == '__main__':\n"
        "    (child := multiprocessing.get_context('spawn').Process()).start()\n"
        "    child.join()\n"
        "    print(child.exitcode, sys.argv)\n"
        "    sys.exit(sibling.STATUS)\n"
    )
    finished = cli("-m", "burnish.navigator", "job/script.py", "--help", program=sys.executable)
    assert finished.expect(7).out == "0 ['job/script.py', '--help']\n"
    absent = cli("-m", "burnish.navigator", "absent.py", program=sys.executable).expect(2)
    assert absent.err.startswith("error: absent.py is not a file.\nusage: ")


# Navigator's faults. Those that need a module are in test_torch.py.


def test_numpy_true_accepts_and_verify_func_sees_each_item(model):
    seen = []

    def verify(ys_runner, ys_expected):
        seen.append([y["logits"] for y in ys_runner])
        return np.True_

    package = nav.onnx.optimize(
        model, ITEMS, sample_count=1, runners=["OpenVINOCPU"], verify_func=verify, threads=1
    )
    assert package.get_runner().name() == "OpenVINOCPU"
    for outputs, item in zip(seen[0], ITEMS, strict=True):
        assert_close(outputs, reference(model, x=item))


def test_what_verify_func_rejects_is_not_selected_even_after_loading(model, tmp_path):
    package = nav.onnx.optimize(
        model, ITEMS, runners=["OpenVINOCPU"], verify_func=lambda *_: False, threads=1
    )
    assert package.get_runner().name() == "OnnxCPU"
    with pytest.raises(ModelNavigatorRuntimeAnalyzerError, match="your verify function rejects"):
        package.get_runner([ON_OPENVINO])

    nav.package.save(package, tmp_path / "net.nav")
    loaded = nav.package.load(tmp_path / "net.nav")
    with pytest.raises(ModelNavigatorRuntimeAnalyzerError, match="verify_func has not seen it"):
        loaded.get_runner([ON_OPENVINO])
    with pytest.warns(burnish.BurnishWarning, match="was made with a verify_func"):
        nav.package.optimize(loaded, **QUICK)


def test_dict_inputs_are_not_swapped(tmp_path):
    path, z, a = file_of(two_by_two(), tmp_path), normal(2, 3, seed=1), normal(2, 3, seed=2)
    expected = []
    nav.onnx.optimize(
        path,
        [{"a": a, "z": z}, (z, a), {"input__1": a, "input__0": z}],
        runners=["OpenVINOCPU"],
        verify_func=lambda _, ys: expected.append([y["minus"] for y in ys]) or True,
        threads=1,
    )
    assert_close(expected[0], [z - a] * 3)
    with pytest.raises(burnish.InputError, match=r"keys \['p', 'q'\], but .* are \['z', 'a'\]"):
        nav.onnx.optimize(path, [{"p": z, "q": a}])


def test_a_workspace_is_left_alone(model, archive, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.warns(burnish.BurnishWarning, match="workspace has no meaning") as caught:
        nav.onnx.optimize(model, ITEMS, workspace=tmp_path, **QUICK)
        nav.package.load(archive, workspace=tmp_path)
    assert len(caught) == 2
    assert snapshot(tmp_path) == {tmp_path / "thesis.txt": b"mine"}


def test_external_weights_go_into_the_file(tmp_path):
    path = file_of(classifier(), tmp_path, save_as_external_data=True, location="w.data")
    nav.package.save(nav.onnx.optimize(path, ITEMS, **QUICK), tmp_path / "net.nav")
    (tmp_path / "w.data").unlink()
    outputs = nav.package.load(tmp_path / "net.nav").get_runner().infer({"x": ITEMS[0]})
    assert_close(outputs["logits"], reference(classifier(), x=ITEMS[0]))


def test_a_boolean_output_of_one_value_a_sample(tmp_path):
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["top"], axes=[1], keepdims=0),
        helper.make_node("Greater", ["top", "limit"], ["high"]),
    ]
    outputs = [value("high", ["n"], TensorProto.BOOL)]
    model = make_model(nodes, [value("x", ["n", 16])], outputs, {"limit": np.float32(1.5)})
    package = nav.onnx.optimize(file_of(model, tmp_path), ITEMS, runners=["OpenVINOCPU"], threads=1)
    runner = package.get_runner()
    assert runner.name() == "OpenVINOCPU"
    high = runner.infer({"x": features(9)})["high"]
    np.testing.assert_array_equal(high, features(9).max(1) > 1.5, strict=True)


def test_a_candidate_that_crashes_costs_only_its_row(model):
    def kill_our_openvino_workers(*_):
        for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            if "libopenvino" in Path(f"/proc/{pid}/maps").read_text():
                os.kill(int(pid), signal.SIGKILL)

    package = nav.onnx.optimize(model, ITEMS, threads=1, progress=kill_our_openvino_workers)
    rows = package.result.report["candidates"]
    assert "failed" in {row["outcome"] for row in rows if row["runtime"] == "openvino"}
    outputs = package.get_runner().infer({"x": ITEMS[0]})
    assert_close(outputs["logits"], reference(model, x=ITEMS[0]))


def test_the_optimize_calls_take_navigators_parameters_in_its_order():
    last = (
        "target_formats target_device runners optimization_profile workspace verbose debug "
        "verify_func custom_configs"
    )
    first, names = "dataloader sample_count batching", "input_names output_names"
    for module, parameters in [
        (nav.onnx, f"model {first} {last} options"),
        (nav.torch, f"model {first} {names} {last} model_precision options"),
        (nav.tensorflow, f"model {first} {names} {last} options"),
        (nav.experimental.jax, f"model model_params {first} {last} options"),
    ]:
        assert list(inspect.signature(module.optimize).parameters) == parameters.split()
    with pytest.raises(burnish.InputError, match="target_formats has 'gguf'"):
        nav.onnx.optimize("net.onnx", [], 100, True, ["gguf"])
