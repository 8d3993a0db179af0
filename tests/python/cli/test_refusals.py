"""Bad input ends with status 2, the cause and the next step, and changes no file."""

import shutil

import numpy as np
import onnx
import pytest

from tests.support import classifier, features, two_by_two

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def test_missing_model(cli):
    cli.refuses("optimize", "absent.onnx", cause="absent.onnx", next_step="path")


def test_truncated_model_leaves_the_old_package(cli, model, saved):
    shutil.copytree(saved, cli.folder / "cut.burnish")
    (cli.folder / "cut.onnx").write_bytes(model.read_bytes()[:3000])
    cli.refuses("optimize", "cut.onnx", cause="truncated", next_step="download that file again")


def test_lfs_pointer(cli):
    (cli.folder / "net.onnx").write_text(LFS_POINTER)
    cli.refuses("optimize", "net.onnx", cause="Git LFS pointer", next_step="git lfs pull")


def test_missing_weights_file(cli):
    onnx.save(classifier(), cli.folder / "net.onnx", save_as_external_data=True, location="w.data")
    (cli.folder / "w.data").unlink()
    cli.refuses("optimize", "net.onnx", cause="'w.data', which is missing", next_step="Copy")


@pytest.mark.parametrize(
    ("arrays", "cause", "next_step"),
    [
        ({"image": features(8)}, "holds 'image', but the model takes 'x'", "named as the input"),
        ({"x": features(8)[:, :5]}, "takes f32[batch,16]", "Resize"),
        ({"x": features(8).astype(np.uint8)}, "takes f32, but its array is u8", "give it as f32"),
        ({"x": features(8), "labels": np.zeros(5, np.int64)}, "has 5 samples", "first axis"),
        ({"x": features(0)}, "no samples", "at least one"),
    ],
    ids=["name", "shape", "type", "count", "empty"],
)
def test_wrong_samples(cli, model, arrays, cause, next_step):
    np.savez(cli.folder / "bad.npz", **arrays)
    cli.refuses("optimize", model, "--data", "bad.npz", cause=cause, next_step=next_step)


def test_missing_samples(cli, model):
    cli.refuses("optimize", model, "--data", "absent.npz", cause="absent.npz", next_step="path")


def test_unnamed_arrays_are_not_matched_by_order(cli):
    onnx.save(two_by_two(), cli.folder / "two.onnx")
    np.savez(cli.folder / "two.npz", features(8), features(8))
    cli.refuses("optimize", "two.onnx", "--data", "two.npz", cause="'z'", next_step="named as")


def test_output_folder_is_checked_before_the_model_is_read(cli):
    (cli.folder / "mine").mkdir()
    (cli.folder / "mine" / "notes.txt").write_text("keep me")
    cli.refuses(
        "optimize", "absent.onnx", "-o", "mine", cause="holds other files", next_step="empty folder"
    )


def test_output_is_not_the_model(cli, model):
    shutil.copy(model, cli.folder)
    cli.refuses("optimize", "net.onnx", "-o", "net.onnx", cause="is a file", next_step="another")


@pytest.mark.parametrize(
    ("option", "text", "cause", "next_step"),
    [
        ("--max-drop", "1", "--max-drop 1 would allow a drop of 100%", "Write 1% or 0.01."),
        ("--max-drop", "2.5", "a drop of 250%", "Write 2.5% or 0.025."),
        ("--max-drop", "-1%", "not a share", "1% or 0.01"),
        ("--max-drop", "0,5%", "not a share", "1% or 0.01"),
        ("--max-drop", "nan", "not a share", "1% or 0.01"),
        ("--time-limit", "soon", "not a time", "90s, 10m or 1h"),
        ("--time-limit", "0s", "not a time above zero", "90s, 10m or 1h"),
        ("--goal", "speed", "no goal 'speed'", "'latency', 'throughput', 'size'"),
        ("--max-latency", "50", "in ms or s", "50ms or 0.05s"),
        ("--max-latency", "50ms", "the goal is 'latency'", "--goal throughput"),
        ("--shape", "x=1xx3", "name and sizes", "NAME=1x3x224x224"),
        ("--shape", "1x16", "name and sizes", "NAME=1x3x224x224"),
        ("--library", "tvm=/lib", "does not name a runtime", "'onnxruntime', 'openvino'"),
        ("--library", "openvino=absent.so", "does not exist", "shared library"),
        ("--metric", "auc", "'auc'", "top1"),
        ("--runtime", "tvm", "'tvm'", "onnxruntime"),
        ("--batch", "0", "batch size is 0", "1 or more"),
        ("--threads", "0", "thread count is 0", "Give 1"),
        ("--batch", "many", "--batch 'many' is not a whole number", "such as 8"),
        ("--fast", "yes", "--fast", "burnish optimize --help"),
    ],
)
def test_bad_option(cli, model, samples, option, text, cause, next_step):
    args = ("optimize", model, "--data", samples, f"{option}={text}")
    cli.refuses(*args, cause=cause, next_step=next_step)


def test_unknown_command(cli):
    cli.refuses("optimise", cause="no command 'optimise'", next_step="'optimize', 'run'")
    cli.refuses(cause="required", next_step="burnish --help")


@pytest.mark.parametrize("args", [["absent.onnx"], ["net.onnx", "--max-drop", "1"], []])
def test_an_error_is_json_too(cli, args):
    finished = cli("optimize", *args, "--json").expect(2)
    error = finished.json()["error"]
    assert error["type"] == "InputError"
    assert finished.err.endswith(f"error: {error['message']}\n{error['next_step']}\n")


@pytest.mark.parametrize(
    ("output", "cause", "next_step"),
    [
        ("samples.npz", "is the file of samples", "another name"),
        ("link.npz", "is the file of samples", "another name"),
        ("net.onnx", "not named as a .npz", "End its name in .npz"),
        ("net.burnish", "is a folder", "name of a file"),
        ("net.burnish/files/out.npz", "inside the package", "outside it"),
        ("absent/out.npz", "does not exist", "Create the folder"),
    ],
)
def test_run_keeps_its_inputs(cli, model, samples, saved, output, cause, next_step):
    shutil.copy(model, cli.folder)
    shutil.copy(samples, cli.folder)
    shutil.copytree(saved, cli.folder / "net.burnish")
    (cli.folder / "link.npz").symlink_to("samples.npz")
    args = ("run", "net.burnish", "--data", "samples.npz", "-o", output)
    cli.refuses(*args, cause=cause, next_step=next_step)


def test_a_model_is_not_a_package(cli, model, samples):
    args = ("verify", model, "--data", samples)
    cli.refuses(*args, cause="not a Burnish package", next_step="burnish optimize")
