"""Files from the Hugging Face hub."""

import importlib.util
import os
import posixpath
import re
from http import HTTPStatus
from pathlib import Path

from burnish import _onnx
from burnish._config import default_metric, read_config
from burnish._errors import Error, InputError, RuntimeFailure, Unsupported, first_line, warn
from burnish._framework import FoundModel

# The hub's client reads this when it is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub
from huggingface_hub import errors

_USUAL_FILES = ("onnx/model.onnx", "model.onnx")
_SIDE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_PREPROCESSING = ("preprocessor_config.json", "sentence_bert_config.json")
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_NARROWED = re.compile(r"quant|int[48]|fp16|bf16|bnb4|[_-]q[48]", re.IGNORECASE)
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def _is_refusal(error: BaseException | None) -> bool:
    return isinstance(error, errors.HfHubHTTPError) and error.response.status_code in _REFUSALS


class _Repository:
    def __init__(self, name: str) -> None:
        self.name = name
        # Why the hub cannot be reached. From then on only the cache is read.
        self.outage: str | None = None

    def fetch(self, file: str) -> Path | None:
        """The file in the local cache; None if there is no such file, or after an outage."""
        try:
            offline = self.outage is not None
            return Path(huggingface_hub.hf_hub_download(self.name, file, local_files_only=offline))
        except errors.GatedRepoError as error:
            raise InputError(
                f"the hub's model '{self.name}' is gated.\n"
                "Accept its terms on the hub, then run `hf auth login`."
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise self.not_found() from error
        except errors.LocalEntryNotFoundError as error:
            # A mirror may answer with a bare 404, which the client takes for an outage.
            if not _is_refusal(error.__cause__):
                self.outage = self.outage or first_line(error.__cause__ or error)
        except errors.EntryNotFoundError:
            pass
        except errors.HFValidationError as error:
            raise InputError(
                f"'{self.name}' is not the name of a hub model.\nWrite hf:owner/name."
            ) from error
        except Exception as error:  # The HTTP library's errors share no base with the disk's.
            raise RuntimeFailure(
                f"'{file}' of '{self.name}' could not be downloaded: {first_line(error)}.\n"
                "Check the network and the free space, and try again."
            ) from error
        return None

    def require(self, file: str) -> Path:
        if path := self.fetch(file):
            return path
        raise self.unreachable() or InputError(
            f"the hub has no file '{file}' in '{self.name}'.\nCheck both names on the hub."
        )

    def onnx_files(self) -> list[str]:
        if error := self.unreachable():
            raise error
        try:
            files = huggingface_hub.list_repo_files(self.name)
        except Exception as error:
            # Some mirrors serve files but no listings.
            if not any(self.fetch(file) for file in ("config.json", "README.md")):
                raise self.unreachable() or self.not_found() from error
            return []
        return sorted(file for file in files if file.endswith(".onnx"))

    def not_found(self) -> Error:
        return InputError(
            f"the hub has no model '{self.name}'.\n"
            "Check the name; for a private model, run `hf auth login`."
        )

    def unreachable(self) -> Error | None:
        if self.outage is None:
            return None
        return RuntimeFailure(
            f"'{self.name}' is not in the cache, and the hub cannot be reached: {self.outage}.\n"
            "Check the network, HF_ENDPOINT and HF_HUB_OFFLINE, or give a local file."
        )


def _choose(repository: _Repository) -> tuple[str, Path]:
    """The float model's name in the repository, and its file."""
    for file in _USUAL_FILES:
        if path := repository.fetch(file):
            return file, path
    files = repository.onnx_files()
    floats = [file for file in files if not _NARROWED.search(file)]
    if len(floats) == 1:
        return floats[0], repository.require(floats[0])
    if not files:
        raise Unsupported(
            f"no ONNX file was found in '{repository.name}'.\nTo optimize its PyTorch model, run "
            f"`pip install 'burnish[hub]'`; or name a file as hf:{repository.name}/PATH.onnx."
        )
    choices = floats or files
    raise InputError(
        f"'{repository.name}' has no single float ONNX model; it has {', '.join(choices[:8])}.\n"
        f"Name one, as in hf:{repository.name}/{choices[0]}."
    )


def _stays_inside(file: str) -> bool:
    return not posixpath.isabs(file) and ".." not in file.split("/")


def _side_files(repository: _Repository, folder: str) -> dict[str, Path]:
    found = {}
    for name in (*_SIDE_FILES, *_PREPROCESSING):
        places = dict.fromkeys([name, posixpath.join(folder, name)])
        if path := next(filter(None, map(repository.fetch, places)), None):
            found[name] = path
    if repository.outage and (absent := [name for name in _SIDE_FILES if name not in found]):
        warn(
            f"the hub cannot be reached, and the cache has no {', '.join(absent)} of "
            f"'{repository.name}'; going on without."
        )
    return found


def download(name: str) -> FoundModel:
    """Fetch "owner/name" or "owner/name/path/in/repo.onnx", with all that the model needs."""
    parts = name.strip("/").split("/")
    if len(parts) < 2 or not all(parts) or not _stays_inside(name):
        raise InputError(
            f"'hf:{name}' does not name a hub model.\n"
            "Write hf:owner/name, or hf:owner/name/path/in/repo.onnx."
        )
    repository = _Repository("/".join(parts[:2]))
    file = "/".join(parts[2:])
    file, model = (file, repository.require(file)) if file else _choose(repository)

    folder = posixpath.dirname(file)
    # The engine refuses a location that leaves the model's folder.
    for location in filter(_stays_inside, _onnx.external_files(model)):
        repository.require(posixpath.normpath(posixpath.join(folder, location)))

    side_files = _side_files(repository, folder)
    if len(parts) == 2 and "sentence_bert_config.json" in side_files:
        warn(
            f"using the ONNX file of '{repository.name}', which may end before the pooling. For "
            "the whole model, run `pip install 'burnish[hub]'`."
        )
    return FoundModel(model, side_files, default_metric(read_config(side_files, "config.json")))


def _library(repository: _Repository, config: dict[str, object]) -> str | None:
    if "architecture" in config:
        return "timm"
    if "model_type" not in config:
        return None
    is_embedder = default_metric(config) == "cosine" and repository.fetch("modules.json")
    return "sentence_transformers" if is_embedder else "transformers"


def _settings(repository: _Repository) -> dict[str, Path]:
    names = ("config.json", *_PREPROCESSING, "config_sentence_transformers.json")
    return {name: path for name in names if (path := repository.fetch(name))}


def settings_of(name: str) -> dict[str, Path]:
    """The side files of a model whose weights are not wanted."""
    return _settings(_Repository(name))


def find_pytorch(name: str) -> tuple[str, dict[str, Path]] | None:
    """The installed library that loads the repository's weights, and its side files."""
    parts = name.strip("/").split("/")
    if len(parts) != 2 or not all(parts) or not importlib.util.find_spec("torch"):
        return None
    repository = _Repository("/".join(parts))
    config = repository.fetch("config.json")
    library = config and _library(repository, read_config({"config.json": config}, "config.json"))
    if not library or not importlib.util.find_spec(library):
        return None
    if not any(map(repository.fetch, _WEIGHTS)):
        return None
    return library, _settings(repository)
