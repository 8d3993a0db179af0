"""Jobs on a real head and workers."""

import contextlib
import fcntl
import json
import os
import secrets
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest

import burnish
import burnish.ray
from burnish.ray import Job
from tests.support import QUICK, QUICK_FLAGS, assert_close, classifier, features, reference
from tests.support.processes import children_of, wait_for

ADDRESS = "127.0.0.1:6379"
SET_INTERFACE_FLAGS, UP = 0x8914, 1

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with `make pytest-ray`"


def family_of(pid):
    for child in children_of(pid):
        yield from family_of(child)
    yield pid


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.nodes = {}

    def start(self, name, kind, cpus=1, **variables):
        first = 20000 + 200 * len(self.nodes)
        command = [Path(sys.executable).with_name("ray"), "start", "--block", f"--num-cpus={cpus}"]
        command += [f"--labels=kind={kind}", "--object-store-memory=100000000"]
        command += [f"--min-worker-port={first}", f"--max-worker-port={first + 199}"]
        command += ["--disable-usage-stats", "--node-ip-address=127.0.0.1"]
        head = ["--head", "--port=6379", "--include-dashboard=false", f"--temp-dir={self.folder}"]
        command += [f"--address={ADDRESS}"] if self.nodes else head
        log = self.folder / f"{name}.log"
        # The nodes share no working folder with the driver, and tell a job where it runs.
        env = os.environ | {"NODE": name, "PYTHONUNBUFFERED": "1"} | variables
        with log.open("w") as file:
            node = subprocess.Popen(command, cwd=self.folder, env=env, stdout=file, stderr=file)
        self.nodes[name] = node
        wait_for(lambda: "block forever" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()

    def kill(self, name):
        if self.nodes[name].poll() is not None:
            return
        for pid in reversed(list(family_of(self.nodes[name].pid))):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.nodes[name].wait()


@pytest.fixture(scope="module")
def cluster():
    with socket.socket() as own:
        fcntl.ioctl(own, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP))
    os.environ.update(
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_health_check_period_ms="1000",
        # Its workers would otherwise starve beside other tests.
        RAY_worker_niceness="0",
    )
    # A socket's path must be short.
    started = Cluster(Path(tempfile.mkdtemp(prefix="ray")))
    try:
        started.start("head", "a")
        started.start("worker", "b", cpus=2)
        yield started
    finally:
        for name in reversed(started.nodes):
            started.kill(name)
        shutil.rmtree(started.folder, ignore_errors=True)


def machines(package):
    return sorted(report["machine"] for report in package.reports)


def diary(folder, hang_on=()):
    """Samples that note where they are read. A local class travels by value."""
    log, batch = folder / "diary", features(8)

    class Batches:
        def __iter__(self):
            for _ in range(4):
                with log.open("a") as file:
                    print(json.dumps([os.environ["NODE"], os.getpid()]), file=file)
                time.sleep(600 if os.environ["NODE"] in hang_on else 0.5)
                yield batch

    return Batches()


def entries(folder):
    log = folder / "diary"
    return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def test_two_kinds_of_node_give_one_package_with_two_winners(cluster, cli, samples):
    onnx.save(classifier(hidden=64), cli.folder / "net.onnx", save_as_external_data=True)
    shutil.copy(samples, cli.folder)
    job = "--data", "samples.npz", "--ray", ADDRESS, *QUICK_FLAGS
    finished = cli("optimize", "net.onnx", *job, "--node", "each", "--seed", "4").expect(0)
    assert "kind=a: " in finished.out and "kind=b: " in finished.out
    for kind in ("kind=a", "kind=b"):
        package = burnish.load(cli.folder / "net.burnish", machine=kind)
        assert (package.report["machine"], package.report["samples"]["seed"]) == (kind, 4)
        assert_close(package(features(2)), reference(classifier(hidden=64), x=features(2)))

    kinds = "--node", "kind=a", "--node", "kind=b"
    (result,) = cli("optimize", "net.burnish", *job, *kinds, "--json").expect(0).json()
    assert [report["samples"]["seed"] for report in result["reports"]] == [0, 0]


def test_one_kind_keeps_the_others_winners_and_its_nodes_count_of_threads(cluster, cli, model):
    burnish.optimize(model, machine="laptop", **QUICK).save(cli.folder / "net.burnish")
    flags = "--runtime", "onnxruntime", "--threads", 64, "--ray", ADDRESS, "--node", "kind=a"
    cli("optimize", model, *flags).expect(0)
    assert [path.name for path in cli.folder.iterdir()] == ["net.burnish"]
    package = burnish.load(cli.folder / "net.burnish", machine="kind=a")
    assert machines(package) == ["kind=a", "laptop"]
    assert {row["settings"]["threads"] for row in package.report["candidates"]} == {1}


def test_a_job_whose_process_dies_is_tried_as_often_as_asked(cluster, model, tmp_path):
    log = tmp_path / "diary"

    class Fatal:
        def __iter__(self):
            with log.open("a") as file:
                print(os.getpid(), file=file)
            os._exit(1)

    with pytest.raises(burnish.ray.JobsFailed, match="lost 2 times"):
        burnish.ray.optimize([Job(model, Fatal())], address=ADDRESS, retries=1)
    assert len(entries(tmp_path)) == 2


def test_a_silent_node_is_not_taken_for_a_lost_one(cluster, model, monkeypatch):
    monkeypatch.setattr("burnish._fleet.cluster._PROBE_SECONDS", 0.5)
    monkeypatch.setattr("burnish._fleet.cluster._probe", lambda: lambda: time.sleep(600))
    with pytest.raises(burnish.RuntimeFailure, match="is alive, but did not say"):
        burnish.ray.optimize([Job(model)], address=ADDRESS)


def test_many_models_spread_and_each_has_its_node_to_itself(cluster, tmp_path):
    models = [classifier(hidden) for hidden in (8, 16, 24, 32)]
    jobs = [Job(model, diary(tmp_path), **QUICK) for model in models]
    packages = burnish.ray.optimize(jobs, address=ADDRESS)
    for model, package in zip(models, packages, strict=True):
        assert_close(package(features(2)), reference(model, x=features(2)))
    for node in ("head", "worker"):
        turns = [pid for name, pid in entries(tmp_path) if name == node]
        assert turns == sorted(turns, key=turns.index)
        assert turns


def test_what_is_missing_is_reported_before_any_work(cluster, cli, model):
    job = "optimize", model, "--ray"
    missing = ADDRESS, "--node", "kind=a", "--node", "kind=c"
    cli.refuses(*job, *missing, cause="no node with kind=c; its nodes", next_step="--labels kind=c")
    cli.refuses(*job, ADDRESS, "--data", "x.npz", cause="x.npz cannot be sent", next_step="path")
    cli.refuses(*job, "127.0.0.1:1", cause="no Ray cluster answers", next_step="ray start --head")


def test_a_failed_job_costs_only_itself(cluster, model, tmp_path):
    (tmp_path / "bad.onnx").write_text("no model")
    jobs = [Job(tmp_path / "bad.onnx"), Job(model, output=tmp_path / "good", **QUICK)]
    with pytest.raises(burnish.ray.JobsFailed, match=r"bad\.onnx is not an ONNX model") as caught:
        burnish.ray.optimize(jobs, address=ADDRESS)
    assert caught.value.packages[0] is None
    assert isinstance(caught.value.failures[0][2], burnish.InputError)
    assert burnish.load(tmp_path / "good").report == caught.value.packages[1].report


def test_a_killed_workers_job_is_retried_and_finished_work_is_kept(cluster, model, tmp_path):
    output = tmp_path / "net"
    data = diary(tmp_path, hang_on=["worker"])
    job = Job(model, data, output=output, nodes=["kind=a", "kind=b"], **QUICK)

    def replace_the_worker():
        wait_for(lambda: output.exists() and any(e[0] == "worker" for e in entries(tmp_path)))
        assert machines(burnish.load(output)) == ["kind=a"]
        cluster.kill("worker")
        cluster.start("spare", "b")

    # The thread stays, since Ray's processes die with the thread that started them.
    pool = ThreadPoolExecutor(1)
    cluster.pool = pool
    replaced = pool.submit(replace_the_worker)
    (package,) = burnish.ray.optimize([job], address=ADDRESS)
    replaced.result()
    assert machines(package) == machines(burnish.load(output)) == ["kind=a", "kind=b"]
    assert len({pid for name, pid in entries(tmp_path) if name == "head"}) == 1
    assert any(name == "spare" for name, _ in entries(tmp_path))


def test_a_job_that_runs_out_of_memory_fails(cluster, model, monkeypatch):
    # To this node's monitor, memory is always too full. It would end the probe as well.
    def inspect(own, wanted):
        own._hardware = {node.id: "any" for node in own.nodes()}

    monkeypatch.setattr("burnish._fleet.cluster.Cluster.inspect", inspect)
    monitor = {"RAY_memory_usage_threshold": "0.001", "RAY_memory_monitor_refresh_ms": "2000"}
    cluster.start("small", "small", **monitor)

    class Slow:
        def __iter__(self):
            time.sleep(600)

    with pytest.raises(burnish.ray.JobsFailed, match="its node ran out of memory"):
        burnish.ray.optimize([Job(model, Slow(), nodes="kind=small")], address=ADDRESS)
    cluster.kill("small")


def test_a_kind_that_is_lost_for_good_fails_alone(cluster, model, tmp_path):
    cluster.start("last", "c")
    data = diary(tmp_path, hang_on=["last"])
    job = Job(model, data, nodes=["kind=a", "kind=c"], **QUICK)

    def kill_it():
        wait_for(lambda: any(name == "last" for name, _ in entries(tmp_path)))
        cluster.kill("last")

    with ThreadPoolExecutor(1) as pool, pytest.raises(burnish.ray.JobsFailed) as caught:
        pool.submit(kill_it)
        burnish.ray.optimize([job], address=ADDRESS, patience=2)
    assert "on kind=c: its node was lost" in str(caught.value)
    assert machines(caught.value.packages[0]) == ["kind=a"]
