"""run, verify, show and doctor."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import burnish
from burnish import _libraries
from tests.support import COMMAND, QUICK_FLAGS, assert_close, features, reference
from tests.support.tools import NATIVE


def test_version_and_help(cli):
    assert cli("--version").expect(0).out == f"burnish {burnish.__version__}\n"
    assert "doctor" in cli("--help").expect(0).out
    assert "--min-speedup" in cli("verify", "--help").expect(0).out


@pytest.mark.parametrize("batch", [1, 5])
def test_run_writes_a_row_per_sample(cli, model, samples, saved, batch):
    finished = cli("run", saved, "--data", samples, "-o", "out.npz", "--batch", batch, "--json")
    assert finished.expect(0).json() == {"output": "out.npz", "samples": 24, "arrays": ["logits"]}
    assert_close(np.load(cli.folder / "out.npz")["logits"], reference(model, x=features(24)))


def test_verify_passes(cli, samples, saved):
    report = cli("verify", saved, "--data", samples, "--json").expect(0).json()
    assert report["passed"]
    assert report["failures"] == []


def test_verify_fails_with_status_1(cli, samples, saved):
    finished = cli("verify", saved, "--data", samples, "--min-speedup", "1000x").expect(1)
    assert "1000" in finished.out
    assert "error" not in finished.err


def test_show_model(cli, model):
    assert cli("show", model, "--json").expect(0).json() == {
        "kind": "model",
        "inputs": [{"name": "x", "type": "f32", "shape": ["batch", 16]}],
        "outputs": [{"name": "logits", "type": "f32", "shape": ["batch", 4]}],
        "ir_version": 8,
        "opsets": {"ai.onnx": 17},
        "operators": {"MatMul": 3, "Relu": 2},
        "weight_bytes": 4 * (16 * 32 + 32 * 32 + 32 * 4),
    }
    rows = [line.split() for line in cli("show", model).expect(0).out.splitlines()]
    assert ["input", "x", "f32[batch,16]"] in rows
    assert ["MatMul", "3"] in rows


def test_show_graph(cli, model, saved):
    assert "b = Relu(a)" in cli("show", model, "--graph").expect(0).out
    assert "output logits" in cli("show", saved, "--graph", "--json").expect(0).json()["text"]


def test_show_package(cli, saved):
    package = burnish.load(saved)
    shown = cli("show", saved, "--json").expect(0).json()
    assert shown["report"] == package.report
    last = shown["variants"][-1]
    assert last["lossless"]
    assert (saved / last["files"][0]).stat().st_size == last["bytes"]
    text = cli("show", saved).expect(0).out
    assert last["files"][0] in text
    assert text.endswith(f"{package}\n")


def test_a_full_disk_is_reported(model):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([COMMAND, "show", model], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert b"No space left" in done.stderr


def test_doctor(cli):
    diagnosis = cli("doctor", "--json").expect(0).json()
    assert diagnosis["ready"]
    assert diagnosis["hardware"]["cores"] >= 1
    services = ["download", "import_model", "read_samples", "convert_onnx", "open_named"]
    services += ["write_openvino", "optimize_on_ray", "open_tokenizer", "read_recordings"]
    assert diagnosis["services"] == dict.fromkeys(services, True)
    assert diagnosis["notices"] == []
    text = cli("doctor", env={"BURNISH_MAX_ISA": "plain"}).expect(0).out
    assert text.count("\nburnish ") == 1
    assert text.startswith("version ")
    assert "built in, with plain kernels" in text
    for name, library in _libraries.find().items():
        runtime = diagnosis["runtimes"][name]
        assert runtime["available"]
        assert "f32" in runtime["precisions"]
        assert runtime["library"] == str(library)
        assert runtime["version"] in text


@pytest.mark.parametrize(("runtime", "status"), [("openvino", 0), ("onnxruntime", 1)])
def test_doctor_says_why_a_runtime_is_unavailable(cli, runtime, status):
    (cli.folder / "broken.so").write_text("not a library")
    text = cli("doctor", "--library", f"{runtime}=broken.so").expect(status).out
    assert f"unavailable: {runtime} cannot be loaded" in text
    assert f"pip install {runtime}" in text


def test_doctor_notices_two_builds_of_onnxruntime(cli):
    library = cli.folder / "onnxruntime" / "capi" / "libonnxruntime.so.1"
    library.parent.mkdir(parents=True)
    library.symlink_to(_libraries.find()["onnxruntime"])
    for name in ("onnxruntime", "onnxruntime_gpu", "onnxruntime_extensions"):
        (cli.folder / f"{name}-1.0.dist-info").mkdir()
    diagnosis = cli("doctor", "--json", "--library", f"onnxruntime={library}").expect(0).json()
    (notice,) = diagnosis["notices"]
    assert "pip uninstall onnxruntime onnxruntime-gpu`" in notice


def test_native_command_works_without_python(cli, model, samples):
    native = {"program": NATIVE, "env": {"VIRTUAL_ENV": "", "PATH": ""}}
    diagnosis = cli("doctor", "--json", **native).expect(0).json()
    assert all(diagnosis["runtimes"][name]["available"] for name in ("onnxruntime", "openvino"))
    assert not any(diagnosis["services"].values())
    cli("optimize", model, "--data", samples, *QUICK_FLAGS, **native).expect(0)
    assert burnish.load(cli.folder / "net.burnish").inputs[0].name == "x"


@pytest.mark.parametrize("command", ["optimize", "show"])
def test_native_command_names_the_missing_service(cli, command):
    cli.refuses(
        command, "hf:owner/name", cause="download", next_step="pip installs", program=NATIVE
    )
