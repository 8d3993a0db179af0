import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import REPOSITORY, Cli, classifier, features, run_command

os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
# TensorFlow and JAX would otherwise ask for a cloud's metadata server.
os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1")
# Downloads stay in the user's cache, though Burnish's own is a new one for each test.
USERS_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
for variable, name in {
    "HF_HOME": "huggingface",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
}.items():
    os.environ.setdefault(variable, str(USERS_CACHE / name))


@pytest.fixture(scope="session", autouse=True)
def cache_of_shared_fixtures(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def cache(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    yield
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of outside data that users do not have."""
    folder = Path(os.environ.get("BURNISH_SHARED") or REPOSITORY.parent / "shared")
    if not folder.is_dir():
        reason = f"{folder} is absent; BURNISH_SHARED names the folder of shared test data"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture
def cli(tmp_path: Path) -> Cli:
    """The installed command, run in the test's own folder."""
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("model") / "net.onnx"
    onnx.save(classifier(), path)
    return path


@pytest.fixture(scope="session")
def samples(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("samples") / "samples.npz"
    np.savez(path, x=features(24))
    return path


@pytest.fixture(scope="session")
def saved(model: Path, samples: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A lossless package of `model`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("saved")
    run_command(["optimize", model, "--data", samples], folder).expect(0)
    return folder / "net.burnish"
