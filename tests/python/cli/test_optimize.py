import os
import pty
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import burnish
from tests.support import (
    COMMAND,
    QUICK_FLAGS,
    assert_close,
    classifier,
    embedding,
    features,
    make_model,
    reference,
    two_by_two,
    value,
)


def test_result_goes_to_stdout_and_steps_to_stderr(cli, model, samples):
    finished = cli("optimize", model, "--data", samples, "--verbose").expect(0)
    package = burnish.load(cli.folder / "net.burnish")
    assert finished.out == f"{package}\n"
    assert "--max-drop" in finished.out.splitlines()[-1]
    *steps, last = finished.err.splitlines()
    assert steps
    assert last == "Saved net.burnish"
    assert "\x1b" not in finished.err
    assert package.report["candidates"][package.report["winner"]]["lossless"]
    assert_close(package(features(3)), reference(model, x=features(3)))


def test_json_is_the_report_and_shows_each_option(cli, model, samples):
    options = "--max-drop 0.7% --metric cosine --batch 2 --atol 0.002 --rtol 0.003 --seed 7"
    args = ("--data", samples, "-o", "out", "--json", "--quiet", *options.split())
    finished = cli("optimize", *QUICK_FLAGS, model, *args).expect(0)
    report = finished.json()
    assert finished.err == ""
    assert report == burnish.load(cli.folder / "out").report
    gate = {"max_drop": 0.007, "metric": "cosine", "atol": 0.002, "rtol": 0.003}
    assert report["gate"].items() >= gate.items()
    assert report["samples"].items() >= {"count": 24, "seed": 7, "batch": 2}.items()
    assert {row["runtime"] for row in report["candidates"]} <= {"onnxruntime", ""}
    assert report["candidates"][report["winner"]]["settings"]["threads"] == 1


def test_random_inputs_take_the_given_shapes(cli):
    onnx.save(two_by_two(), cli.folder / "two.onnx")
    args = ("--shape", "z=1x5", "--shape", "a=1x5", "--json", *QUICK_FLAGS)
    report = cli("optimize", "two.onnx", *args).expect(0).json()
    assert report["samples"]["random"]
    assert report["samples"]["shapes"] == {"z": [1, 5], "a": [1, 5]}


@pytest.mark.parametrize(
    ("source", "array", "wanted"),
    [
        (classifier(), features(8).astype(np.float64), np.float32),
        (embedding(), np.arange(40, dtype=np.int32).reshape(8, 5), np.int64),
    ],
    ids=["float64", "int32"],
)
def test_samples_are_converted(cli, source, array, wanted):
    onnx.save(source, cli.folder / "net.onnx")
    np.save(cli.folder / "samples.npy", array)
    cli("optimize", "net.onnx", "--data", "samples.npy", *QUICK_FLAGS).expect(0)
    cli("run", "net.burnish", "--data", "samples.npy", "-o", "out.npz").expect(0)
    expected = reference(source, **{source.graph.input[0].name: array.astype(wanted)})
    assert_close(np.load(cli.folder / "out.npz")[source.graph.output[0].name], expected)


def test_inputs_are_matched_by_name(cli):
    onnx.save(two_by_two(), cli.folder / "two.onnx")
    z, a = features(8, seed=1), features(8, seed=2)
    np.savez(cli.folder / "two.npz", a=a, z=z)
    cli("optimize", "two.onnx", "--data", "two.npz", *QUICK_FLAGS).expect(0)
    cli("run", "two.burnish", "--data", "two.npz", "-o", "out.npz").expect(0)
    assert_close(np.load(cli.folder / "out.npz")["minus"], z - a)


def with_local_function():
    body = [helper.make_node("Add", ["in", "in"], ["out"])]
    opsets = [helper.make_opsetid("", 17)]
    node = helper.make_node("Twice", ["x"], ["y"], domain="local")
    source = make_model([node], [value("x", ["batch", 16])], [value("y", ["batch", 16])])
    source.functions.append(helper.make_function("local", "Twice", ["in"], ["out"], body, opsets))
    source.opset_import.append(helper.make_opsetid("local", 1))
    return source


@pytest.mark.parametrize("source", [classifier(opset=9), with_local_function()], ids=["old", "fn"])
def test_old_opsets_and_local_functions(cli, samples, source):
    onnx.save(source, cli.folder / "net.onnx")
    cli("optimize", "net.onnx", "--data", samples, *QUICK_FLAGS).expect(0)
    package = burnish.load(cli.folder / "net.burnish")
    assert_close(package(features(3)), reference(source, x=features(3)))


def test_a_file_name_that_is_not_utf8(cli, model):
    name = os.fsdecode(b"caf\xe9.onnx")
    (cli.folder / name).write_bytes(model.read_bytes())
    cli("optimize", name, "--json", *QUICK_FLAGS).expect(0).json()
    assert burnish.load((cli.folder / name).with_suffix(".burnish")).inputs[0].name == "x"


@pytest.fixture
def long_job(cli):
    onnx.save(classifier(hidden=1024), cli.folder / "wide.onnx")
    np.savez(cli.folder / "many.npz", x=features(2000))
    return ["optimize", "wide.onnx", "--data", "many.npz", "--max-drop", "10%", "--json"]


def assert_usable(folder):
    package = burnish.load(folder / "wide.burnish")
    assert package.report["candidates"][package.report["winner"]]["verified"]
    assert package(features(2)).shape == (2, 4)


def test_time_limit_keeps_a_verified_result(cli, long_job):
    report = cli(*long_job, "--time-limit", "0.05s").expect(0).json()
    assert report["ended_early"] == "time limit"
    assert_usable(cli.folder)


def start(args, folder):
    """In a process group of its own, since a terminal sends Ctrl-C to the workers too."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([COMMAND, *args], cwd=folder, text=True, process_group=0, **pipes)


def test_ctrl_c_saves_the_best_verified_result(cli, long_job):
    with start(long_job, cli.folder) as process:
        for _step in range(3):
            process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    assert "Press Ctrl-C again" in err
    assert '"ended_early": "interrupted"' in out
    assert_usable(cli.folder)


def test_second_ctrl_c_ends_at_once(cli):
    # The service stands in for a step that does not poll.
    script = """if True:
        import signal, sys
        from burnish import __main__, _readers

        def read_samples(*_):
            signal.raise_signal(signal.SIGINT)
            print("survived one", flush=True)
            signal.raise_signal(signal.SIGINT)

        _readers.read_samples = read_samples
        sys.exit(__main__.main())
    """
    onnx.save(embedding(), cli.folder / "net.onnx")
    (cli.folder / "lines.txt").write_text("hello\n")
    (cli.folder / "tokenizer.json").write_text("{}")
    args = ("-c", script, "optimize", "net.onnx", "--data", "lines.txt")
    assert cli(*args, program=sys.executable).expect(-signal.SIGINT).out == "survived one\n"
    assert not (cli.folder / "net.burnish").exists()


def test_the_handler_is_restored(cli, model):
    script = """if True:
        import signal
        from burnish import __main__

        signal.signal(signal.SIGINT, lambda *_: print("mine"))
        assert __main__.main() == 0
        signal.raise_signal(signal.SIGINT)
    """
    finished = cli("-c", script, "optimize", model, *QUICK_FLAGS, program=sys.executable)
    assert finished.expect(0).out.endswith("mine\n")


def on_terminal(args, folder, **env):
    """What the command writes to a terminal that is its stderr."""
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | env
    streams = {"stdout": subprocess.DEVNULL, "stderr": theirs}
    written = b""
    with subprocess.Popen([COMMAND, *args], cwd=folder, env=env, **streams):
        os.close(theirs)
        try:
            while chunk := os.read(ours, 4096):
                written += chunk
        except OSError:  # Linux's end of file for a terminal.
            os.close(ours)
    return written.decode()


def test_bars_on_a_terminal_are_erased(cli, model, samples):
    written = on_terminal(["optimize", model, "--data", samples, *QUICK_FLAGS], cli.folder)
    bars, _, rest = written.rpartition("\r\x1b[K")
    assert "] 0%" in bars
    assert "\n" not in bars
    assert rest == "Saved net.burnish\r\n"


def test_no_color(cli):
    assert on_terminal(["show", "absent"], cli.folder).startswith("\x1b[1;31merror:")
    assert "\x1b" not in on_terminal(["show", "absent"], cli.folder, NO_COLOR="1")
