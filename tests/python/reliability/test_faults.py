"""Faults at each file operation, interruptions, and runs that share a target."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish
from tests.support import (
    COMMAND,
    QUICK,
    QUICK_FLAGS,
    assert_close,
    classifier,
    features,
    reference,
    snapshot,
)
from tests.support.processes import children_of, state_of, wait_for
from tests.support.tools import NATIVE, TOOLS

FAULTS = TOOLS / "lib" / "libburnish-faults.so"
NEW = classifier(hidden=8)


@pytest.fixture
def place(cli, saved, samples):
    """With an old package at out/net, and a temporary folder of its own."""
    assert FAULTS.exists(), f"{FAULTS} is missing; `make test` builds it"
    onnx.save(NEW, cli.folder / "new.onnx")
    shutil.copy(samples, cli.folder)
    shutil.copytree(saved, cli.folder / "out" / "net")
    (cli.folder / "tmp").mkdir()
    return cli


def environment(place, **more):
    return {"TMPDIR": str(place.folder / "tmp"), **more}


def with_faults(place, **more):
    log = place.folder / "log"
    log.unlink(missing_ok=True)
    return environment(place, LD_PRELOAD=str(FAULTS), FAULT_LOG=str(log), **more)


def leftovers(place):
    return [*(place.folder / "tmp").iterdir(), *(place.folder / "out").glob(".*")]


def each_fault(place, faults, *args, program=NATIVE):
    """Runs the command with a fault at its first operation, then at its second, and so on.

    The faults take turns. Each run starts beside what a killed one left, and whatever it leaves
    itself, the next sound run must clear.
    """

    def run(fault, number):
        env = with_faults(place, FAULT=fault, FAULT_AT=str(number))
        return place(*args, env=env, program=program)

    run("kill", 4).expect(-signal.SIGKILL)
    assert leftovers(place)
    for name in ("out", "tmp"):
        shutil.copytree(place.folder / name, place.folder / "start" / name)
    for number, fault in enumerate(itertools.cycle(faults)):
        finished = run(fault, number)
        if not (place.folder / "log").exists():
            finished.expect(0)
            assert leftovers(place) == []
            assert number > 10
            print(f"{number} operations")
            return
        assert finished.status in ([-signal.SIGKILL] if fault == "kill" else [0, 2]), finished.err
        if finished.status == 2:
            message = finished.err[finished.err.index("error: ") :]
            assert len(message.splitlines()) == 2, message
        yield finished
        if leftovers(place):
            place(*args, env=environment(place), program=program).expect(0)
            assert leftovers(place) == [], f"after {fault} at {number}"
        for name in ("out", "tmp"):
            shutil.rmtree(place.folder / name)
            shutil.copytree(place.folder / "start" / name, place.folder / name)


OPTIMIZE = "optimize", "new.onnx", "--data", "samples.npz", "-o", "out/net", "-q", *QUICK_FLAGS
# What `Package.save` calls. It starts no runtime, so a run takes little time.
SAVE = """
import sys
from burnish import Error, _core
try:
    _core.save(_core.load_quietly(sys.argv[1]), "out/net")
except Error as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
"""


@pytest.fixture(scope="module")
def ready(samples, tmp_path_factory):
    return burnish.optimize(NEW, samples, **QUICK).save(tmp_path_factory.mktemp("ready") / "net")


def check_the_target(place, runs):
    target = place.folder / "out" / "net"
    old, is_new = snapshot(target), set()
    for finished in runs:
        if replaced := finished.status == 0 or snapshot(target) != old:
            assert_close(burnish.load(target)(features(2)), reference(NEW, x=features(2)))
        is_new.add(replaced)
    assert is_new == {False, True}


@pytest.mark.parametrize("fault", ["fail", "full", "kill"])
def test_a_save_leaves_the_old_package_or_the_whole_new_one(place, ready, fault):
    runs = each_fault(place, [fault], "-B", "-c", SAVE, ready, program=sys.executable)
    check_the_target(place, runs)


def test_a_search_leaves_the_old_package_or_the_whole_new_one(place):
    check_the_target(place, each_fault(place, ["fail", "full", "kill"], *OPTIMIZE))


@pytest.mark.parametrize("fault", ["full", "kill"])
def test_an_export_is_absent_or_whole(place, model, fault):
    target = place.folder / "out" / "onnx"
    for finished in each_fault(place, [fault], "export", "out/net", "--to", "onnx", "-o", target):
        if finished.status == 0 or target.exists():
            assert (target / "settings.json").read_text().endswith("}\n")
            exported = reference(target / "model.onnx", x=features(2))
            assert_close(exported, reference(model, x=features(2)))


def test_a_disk_that_really_fills(place):
    onnx.save(classifier(hidden=512), place.folder / "new.onnx")
    script = """
        mount -t tmpfs -o size=512k none out && cp -r old out/net || exit 9
        "$@"; status=$?
        diff -r old out/net && test "$(ls -A out)" = net && exit $status
    """
    shutil.move(place.folder / "out" / "net", place.folder / "old")
    args = "--map-root-user", "--mount", "sh", "-c", script, "sh", COMMAND, *OPTIMIZE
    finished = place(*args, program="unshare").expect(2)
    assert "No space left on device" in finished.err


@pytest.mark.parametrize("size", ["64k", "700k", "1300k", "1900k"])
def test_a_full_scratch_disk_is_an_error_or_costs_nothing(place, size):
    onnx.save(classifier(hidden=256), place.folder / "new.onnx")
    np.savez(place.folder / "samples.npz", x=features(200))
    old = snapshot(place.folder / "out")
    flags = "--max-drop", "30%", "--goal", "size", "--cache-limit", "0", "--json"
    script = f'mount -t tmpfs -o size={size} none tmp && exec "$@"'
    args = "--map-root-user", "--mount", "sh", "-c", script, "sh", NATIVE, *OPTIMIZE, *flags
    finished = place(*args, program="unshare", env=environment(place))
    if finished.status == 0:
        report = finished.json()
        assert not report["candidates"][report["winner"]]["lossless"]
        assert "failed" not in {row["outcome"] for row in report["candidates"]}
        assert not any("lacks" in note or "could not" in note for note in report["notes"])
    else:
        assert "No space left on device" in finished.expect(2).json()["error"]["message"]
        assert snapshot(place.folder / "out") == old


def test_an_export_that_finds_no_room_is_no_win_for_the_framework():
    import torch

    module, limits = torch.nn.Linear(1024, 1024), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, limits[1]))
    try:
        with pytest.raises(burnish.RuntimeFailure, match="File too large"):
            burnish.optimize(module, torch.ones(8, 1024))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_crash_without_an_exchange_loses_no_machine(place, model):
    target, first, second = place.folder / "out" / "net", place.folder / "a", place.folder / "b"
    for folder in (first, second):
        burnish.optimize(model, machine=folder.name, **QUICK).save(folder)
    for number in itertools.count():
        shutil.rmtree(place.folder / "out")
        shutil.copytree(first, target)
        env = with_faults(place, FAULT="kill", FAULT_AT=str(number), FAULT_NO_EXCHANGE="1")
        finished = place("-B", "-c", SAVE, "b", env=env, program=sys.executable)
        if not target.exists():
            break
        assert finished.status == -signal.SIGKILL, finished.err
    assert burnish.load(target).report["machine"] == "a"
    burnish.load(second).save(target)
    assert [report["machine"] for report in burnish.load(target).reports] == ["b", "a"]
    assert leftovers(place) == []


@pytest.mark.parametrize(
    "signals",
    [[signal.SIGINT], [signal.SIGINT] * 2, [signal.SIGTERM], [signal.SIGKILL]],
    ids=["ctrl-c", "twice", "term", "kill"],
)
def test_no_worker_and_no_scratch_outlives_the_next_run(place, signals):
    onnx.save(classifier(hidden=2048), place.folder / "slow.onnx")
    command = [COMMAND, "optimize", "slow.onnx", "--data", "samples.npz", "-o", "out/net", "-q"]
    env = os.environ | environment(place)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=place.folder, env=env, **quiet) as process:
        workers = set()

        def has_a_stopped_worker():
            workers.update(children_of(process.pid))
            states = [state for state in map(state_of, workers) if state != "Z"]
            return len(states) > 1 and "T" in states

        wait_for(has_a_stopped_worker, seconds=120, pause=0.005)
        for number in signals:
            process.send_signal(number)
            time.sleep(0.01)
    wait_for(lambda: set(map(state_of, workers)) == {"Z"}, seconds=120)
    burnish.load(place.folder / "out" / "net")
    place(*OPTIMIZE, env=environment(place)).expect(0)
    assert leftovers(place) == []


def test_runs_that_share_a_target_and_a_cache(place):
    models = [classifier(hidden) for hidden in (8, 16, 24)]
    script = """if True:
        import sys, burnish
        options = {"runtimes": "onnxruntime", "threads": 1, "cache_limit": 20_000}
        for model in sys.argv[1:]:
            package = burnish.optimize(model, "samples.npz", max_drop=0.3, goal="size", **options)
            for _ in range(20):
                package.save("out/net")
    """
    for number, model in enumerate(models):
        onnx.save(model, place.folder / f"{number}.onnx")
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", script, *(f"{(first + i) % 3}.onnx" for i in range(2))],
            cwd=place.folder,
            env=os.environ | environment(place),
        )
        for first in range(3)
    ]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert leftovers(place) == []
    assert burnish.verify(place.folder / "out" / "net", features(200), max_drop=0.5)


def test_any_changed_byte_is_caught_on_load(place):
    target = place.folder / "out" / "net"
    for file in filter(Path.is_file, target.rglob("*")):
        content = file.read_bytes()
        for at in [*range(0, len(content), len(content) // 150), len(content) - 1]:
            file.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
            with pytest.raises((burnish.InputError, burnish.Unsupported)):
                burnish.load(target)
        file.write_bytes(content)
    burnish.load(target)


def test_openvinos_telemetry_stays_unused_where_it_is_installed(place):
    extra, home = place.folder / "extra", place.folder / "home"
    home.mkdir()
    uv = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    install = "pip", "install", "--python", sys.executable, "--target", extra, "openvino-telemetry"
    place(*install, program=uv).expect(0)
    env = with_faults(place, PYTHONPATH=str(extra), HOME=str(home), PYTHONDONTWRITEBYTECODE="")

    def without_network(*args):
        place("--map-root-user", "--net", *args, program="unshare", env=env).expect(0)

    found = "import importlib.util as u; assert u.find_spec('openvino_telemetry')"
    without_network(sys.executable, "-c", found)
    without_network(COMMAND, "export", "out/net", "--to", "openvino")
    without_network(COMMAND, "doctor")
    # An import would have left its bytecode.
    assert not list(extra.rglob("__pycache__"))
    assert not list(home.iterdir())
    assert not (place.folder / "log").exists()


def test_no_command_opens_a_network_socket(place):
    data = "--data", "samples.npz"
    for args in [
        ["optimize", "new.onnx", *data, "--max-drop", "20%", "-o", "out/net"],
        ["verify", "out/net", *data, "--max-drop", "50%"],
        ["export", "out/net", "--to", "openvino"],
        ["export", "out/net", "--to", "triton"],
        ["profile", "out/net"],
        ["doctor"],
    ]:
        place(*args, env=with_faults(place)).expect(0)
        assert not (place.folder / "log").exists(), args
    # The library does see one.
    script = "import socket; socket.socket()"
    place("-c", script, env=with_faults(place), program=sys.executable).expect(1)
    assert (place.folder / "log").read_text() == "socket\n"
