"""The wheels that `make` leaves, installed as a user would, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import REPOSITORY


@pytest.mark.packaging
@pytest.mark.parametrize("target", ["wheel", "isolated-wheel", "release-wheel"])
def test_wheel(tmp_path, model, samples, target):
    wheels = list((REPOSITORY / "build" / target).glob("burnish-*.whl"))
    assert len(wheels) == 1, f"run `make {target}` first"
    if target == "release-wheel":
        assert "manylinux" in wheels[0].name
        assert wheels[0].stat().st_size < 15e6
    # Nothing may lead the installation back to the developer's environment.
    env = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "PYTHONPATH")}
    ours = Path(sys.executable).parent
    env["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if Path(p) != ours)

    def run(*args):
        done = subprocess.run(args, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    venv = tmp_path / "venv"
    python = venv / "bin" / "python"
    run(sys.executable, "-m", "venv", venv)
    run(ours / "uv", "pip", "install", "--python", python, "--link-mode=copy", *wheels)
    run(python, "-m", "pip", "uninstall", "--yes", "openvino-telemetry")

    assert run(venv / "bin" / "burnish", "doctor").count(str(venv)) == 2
    run(venv / "bin" / "burnish", "optimize", model, "--data", samples)
    script = "import burnish; print(burnish.load('net.burnish')([[0.0] * 16]).shape)"
    assert run(python, "-c", script) == "(1, 4)\n"

    config = Path(run(python, "-m", "burnish", "--cmake-dir").strip())
    installed = config.parents[2]
    assert installed.is_relative_to(venv)
    assert (installed / "lib" / "libburnish_engine.so").exists()
    assert (installed / "py.typed").exists()
    assert (installed / "_core.pyi").exists()

    shutil.copytree(REPOSITORY / "examples" / "cpp", tmp_path / "example")
    cmake = shutil.which("cmake", path=ours) or "cmake"
    run(cmake, "-S", "example", "-B", "build", f"-Dburnish_DIR={config}")
    run(cmake, "--build", "build")
    printed = run(tmp_path / "build" / "example", model, samples, "example.burnish")
    assert printed.endswith("logits: f32[1,4]\n")
