"""The real onnxruntime-gpu wheel: with its device hidden, and on a GPU where there is one."""

import os
import platform

import numpy as np
import onnx
import pytest
import torch

import burnish
from burnish._sources.torch.devices import Place
from burnish._sources.torch.moved import Moved
from tests.support import QUICK, REPOSITORY, classifier, features, reference
from tests.support.torch_helpers import dense, randn, rows_of

HIDDEN = {"CUDA_VISIBLE_DEVICES": "-1"}
GPU_RUNTIMES = ("onnxruntime-cuda", "onnxruntime-tensorrt")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def wheel():
    """The flags that select its library."""
    if platform.machine() != "x86_64":
        pytest.skip("the GPU wheel is tested on x86-64 only")
    folder = REPOSITORY / "build" / "gpu-wheel" / "onnxruntime" / "capi"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs the GPU wheel")
    return "--library", f"onnxruntime={folder}"


def test_doctor_tells_a_missing_provider_from_a_missing_device(cli, wheel):
    plain, with_wheel = (
        cli("doctor", "--json", *flags, env=HIDDEN).expect(0).json()["runtimes"]
        for flags in ((), wheel)
    )
    for name in GPU_RUNTIMES:
        assert not plain[name]["available"]
        assert "onnxruntime-gpu" in plain[name]["reason"]
        assert not with_wheel[name]["available"]
        assert with_wheel[name]["reason"].startswith("no GPU is usable")


@pytest.mark.parametrize("asked", [("--device", "cuda"), ("--runtime", "onnxruntime-tensorrt")])
def test_asking_for_a_gpu_that_is_not_there_is_refused(cli, wheel, model, asked):
    finished = cli("optimize", model, *asked, *wheel, env=HIDDEN).expect(2)
    assert "error: no GPU is usable" in finished.err
    assert not list(cli.folder.iterdir())


def test_the_default_says_why_it_stays_on_the_processor(cli, wheel, model):
    report = cli("optimize", model, "--threads", 1, "--json", *wheel, env=HIDDEN).expect(0).json()
    assert any("GPU's candidates are unavailable: no GPU is usable" in n for n in report["notes"])
    assert {row["runtime"] for row in report["candidates"]} == {
        "burnish",
        "onnxruntime",
        "openvino",
    }


def test_a_bench_runs_nothing_on_the_processor_under_a_gpus_name(cli, wheel, model, samples):
    flags = ["--type", "cuda", "tensorrt", "quantization", "--device", "cuda", "--use-fp16"]
    finished = cli("bench", model, "--data", samples, *flags, "--json", *wheel, env=HIDDEN)
    source, *others = finished.expect(0).json()["rows"]
    assert source["runtime"] == "onnxruntime"
    assert [row["technique"] for row in others] == ["cuda", "tensorrt", "quantization"]
    for row in others:
        assert row["runtime"] in GPU_RUNTIMES
        assert row["skipped"].startswith("no GPU is usable")
        assert row["milliseconds"] is None


def test_options_of_two_devices_are_refused(cli, model):
    cli.refuses("optimize", model, "--device", "gpu", cause="no device 'gpu'", next_step="cuda")
    cli.refuses(
        *("optimize", model, "--device", "cuda", "--runtime", "openvino"),
        cause="'openvino' is not of the device 'cuda'",
        next_step="Leave out",
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_frameworks_gpu_runner_says_why_it_cannot_run():
    with pytest.raises(burnish.Unsupported, match=r"PyTorch.*(no GPU|without CUDA)"):
        burnish.optimize(dense(4, 2), randn(8, 4), runtimes="torch-cuda")


def test_a_narrow_runner_wins_only_within_a_budget(monkeypatch):
    """The runner that a GPU gets, here on the processor."""

    def narrow_runner(graphs, place):
        place = Place("cpu", "bf16")
        return [Moved("torch-bf16", graphs.flat, place, place.traits(graphs.flat))]

    monkeypatch.setattr("burnish._sources.torch.runners.places", lambda: [Place(), Place()])
    monkeypatch.setattr("burnish._sources.torch.runners._moved_runners", narrow_runner)
    timed_types, stage = set(), Moved.stage

    def watched_stage(self, arrays):
        call = stage(self, arrays)
        timed_types.update(output.dtype for output in call().values())
        return call

    monkeypatch.setattr(Moved, "stage", watched_stage)
    module, x = dense(32, 8), randn(64, 32)
    options = QUICK | {"runtimes": "torch-bf16"}
    assert ("original", "torch-bf16") not in rows_of(burnish.optimize(module, x, **options))
    package = burnish.optimize(module, x, max_drop=0.05, **options)
    row = rows_of(package)["original", "torch-bf16"]
    assert (row["outcome"], row["lossless"], row["verified"]) == ("winner", False, True)
    error = (package(x) - module(x)).norm() / module(x).norm()
    # A timed call makes the same copies as a real one.
    assert timed_types == {package(x).dtype} == {torch.float32}
    assert error.item() == pytest.approx(row["drop"]["value"], rel=0.2)


def test_the_jax_runner_computes_in_its_narrow_type(monkeypatch):
    """Likewise."""
    import jax

    from burnish._sources.jax.gpu import OnDevice

    processor = jax.devices("cpu")[0]
    monkeypatch.setattr(
        "burnish._sources.jax.adapter.gpu_runners", lambda flat: [OnDevice(flat, processor, "f16")]
    )
    weights = features(16, seed=2)
    options = {"params": weights, "types": "cuda", "use_fp16": True}
    report = burnish.bench(lambda w, x: x @ w, features(20), **options).report
    row = next(row for row in report["rows"] if row["runtime"] == "jax-cuda-fp16")
    assert 1e-5 < row["drop"] < 1e-2
    assert row["bytes"] == weights.nbytes // 2


@needs_gpu
def test_a_bench_leaves_the_gpu_providers_alone_unless_asked(cli, wheel, model, samples):
    rows = cli("bench", model, "--data", samples, "--json", *wheel).expect(0).json()["rows"]
    assert not [row for row in rows if row["runtime"] in GPU_RUNTIMES]


@needs_gpu
def test_onnx_runs_on_the_gpu_in_each_precision(cli, wheel, tmp_path):
    onnx.save(classifier(hidden=512), tmp_path / "net.onnx")
    np.savez(tmp_path / "x.npz", x=(x := features(200)))
    flags = ["--data", "x.npz", *wheel]
    finished = cli(
        "optimize", "net.onnx", "--device", "cuda", "--max-drop", "10%", "--json", *flags
    )
    report = finished.expect(0).json()
    assert report["candidates"][report["winner"]]["runtime"] in GPU_RUNTIMES
    half = next(row for row in report["candidates"] if row["name"] == "fp16")
    assert 0 < half["drop"]["value"] < 0.01
    cli("run", "net.burnish", "-o", "out.npz", *flags).expect(0)
    expected = reference(tmp_path / "net.onnx", x=x)
    error = np.load(tmp_path / "out.npz")["logits"] - expected
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(expected)


@needs_gpu
@pytest.mark.parametrize("runtime", ["torch-cuda", "torch-cuda-graphs", "torch-cuda-graphs-fp16"])
def test_a_module_runs_on_the_gpu_and_keeps_its_tensors_there(runtime):
    module, x = dense(32, 8), randn(64, 32)
    package = burnish.optimize(module, x, max_drop=0.05, runtimes=runtime)
    assert rows_of(package)["original", runtime]["outcome"] == "winner"
    for rows in (3, 5, 3):
        output = package(x[:rows].cuda())
        assert output.is_cuda
        torch.testing.assert_close(output.cpu(), module(x[:rows]), atol=1e-2, rtol=1e-2)


@needs_gpu
@pytest.mark.parametrize("runtime", ["jax-cuda", "jax-cuda-fp16"])
def test_a_function_runs_on_the_gpu(runtime):
    weights, x = features(16, seed=2), features(64)
    package = burnish.optimize(
        lambda w, x: x @ w, x, params=weights, max_drop=0.05, runtimes=runtime
    )
    assert rows_of(package)["original", runtime]["outcome"] == "winner"
    np.testing.assert_allclose(package(x[:3]), x[:3] @ weights, atol=3e-2, rtol=1e-2)
