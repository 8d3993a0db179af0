"""A real Triton server on loopback, from the environment that `make test` installs for it."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support import REPOSITORY

PARTS = Path(__file__).with_name("triton_parts")
VENV = REPOSITORY / "build" / "triton-venv"
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
PACKAGES = VENV / "lib" / f"python{VERSION}" / "site-packages"
HOME = PACKAGES / "pytriton" / "tritonserver"
LOOPBACK = "127.0.0.1"


def environment():
    libraries = [sysconfig.get_config_var("LIBDIR"), PACKAGES / "nvidia_pytriton.libs"]
    kept = {k: v for k, v in os.environ.items() if "proxy" not in k.lower() and k != "PYTHONPATH"}
    return kept | {
        "PATH": f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "VIRTUAL_ENV": str(VENV),
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
        "ORT_DISABLE_TELEMETRY": "1",
    }


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [own.getsockname()[1] for own in sockets]


@dataclass
class Server:
    ports: dict
    folder: Path
    statistics: dict | None = None

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{LOOPBACK}:{self.ports['http']}/v2/{path}", timeout=30) as answer:
            return json.loads(answer.read() or "null")

    def infer(self, protocol, model, calls, version=""):
        """The outputs of each call, through tritonclient."""
        file = self.folder / "calls.npz"
        np.savez(file, **{f"{i}:{n}": a for i, call in enumerate(calls) for n, a in call.items()})
        address = f"{LOOPBACK}:{self.ports[protocol]}"
        script = [VENV / "bin" / "python", PARTS / "client.py"]
        done = subprocess.run(
            [*script, protocol, address, model, str(version), file],
            env=environment(),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        self.statistics = json.loads(done.stdout)
        answers = [{} for _ in calls]
        for key, array in np.load(file).items():
            number, _, name = key.partition(":")
            answers[int(number)][name] = array
        return answers


def install_backends(folder):
    shutil.copytree(HOME / "backends" / "python", folder / "python")
    stub = HOME / "python_backend_stubs" / VERSION / "triton_python_backend_stub"
    shutil.copy(stub, folder / "python")
    for name in ("onnxruntime", "openvino"):
        (folder / name).mkdir()
        shutil.copy(PARTS / "backend.py", folder / name / "model.py")


@contextlib.contextmanager
def serve(repository, folder):
    """`folder` is an empty one for the server's own files."""
    assert HOME.is_dir(), f"Triton is missing from {VENV}; `make test` installs it"
    install_backends(folder / "backends")
    server = Server(dict(zip(("http", "grpc"), free_ports(2), strict=True)), folder)
    command = [
        HOME / "bin" / "tritonserver",
        f"--model-repository={repository}",
        f"--backend-directory={folder / 'backends'}",
        f"--cache-directory={HOME / 'caches'}",
        "--cache-config=local,size=16777216",
        "--backend-config=python,shm-default-byte-size=1048576",
        "--disable-auto-complete-config",
        "--allow-metrics=false",
        "--exit-timeout-secs=5",
        *(f"--{name}-address={LOOPBACK}" for name in server.ports),
        *(f"--{name}-port={port}" for name, port in server.ports.items()),
    ]
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment(), stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 300
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            with contextlib.suppress(OSError):
                server.get("health/ready")
                break
            time.sleep(0.2)
        yield server
    finally:
        process.terminate()
        try:
            process.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()
