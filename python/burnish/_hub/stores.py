"""Where a model's files come from: one commit of a repository on the hub, or a folder."""

import contextlib
import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import huggingface_hub
from huggingface_hub import errors

from burnish._base.files import stays_inside
from burnish._errors import Error, InputError, RuntimeFailure, first_line
from burnish._hub.config import read_config

_NAME = re.compile(
    r"(?P<repository>[^/@]+/[^/@]+)(@(?P<revision>refs/pr/\d+|[^/]+))?(/(?P<file>[^/].*))?"
)
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class Store(ABC):
    name: str
    """As the user knows it, without a local path."""
    location: str
    """What `from_pretrained` takes."""

    @abstractmethod
    def fetch(self, file: str) -> Path | None:
        """The file on this machine, if the model has it."""

    @abstractmethod
    def require(self, file: str) -> Path: ...

    @abstractmethod
    def onnx_files(self) -> list[str]: ...

    @abstractmethod
    def name_of(self, file: str) -> str:
        """How the user names that one file."""

    @abstractmethod
    def loading(self) -> dict[str, Any]:
        """The keywords that hold `from_pretrained` to these files, and run none of them."""

    def require_known(self, files: Iterable[str]) -> None:  # noqa: B027
        """Refuses if the model may have one of these files, but it is not at hand."""

    def notes(self) -> list[str]:
        return []

    def settings(self, file: str) -> dict[str, Any]:
        path = self.fetch(file)
        return read_config({file: path}, file) if path else {}


class Folder(Store):
    def __init__(self, path: str) -> None:
        self._given = path
        # Not resolved: a link's name is the one that counts.
        self.location = os.path.abspath(path)  # noqa: PTH100
        self._path = Path(self.location)
        self.name = self._path.name

    def fetch(self, file: str) -> Path | None:
        path = self._path / file
        return self.require(file) if path.is_symlink() or path.is_file() else None

    def require(self, file: str) -> Path:
        if not (path := self._path / file).is_file():
            raise InputError(f"{self.name_of(file)} does not exist.\nCopy the whole model again.")
        return path

    def onnx_files(self) -> list[str]:
        return sorted(str(path.relative_to(self._path)) for path in self._path.rglob("*.onnx"))

    def name_of(self, file: str) -> str:
        return str(Path(self._given, file))

    def loading(self) -> dict[str, Any]:
        return {"local_files_only": True, "trust_remote_code": False}


def _status(error: BaseException | None) -> int | None:
    return error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None


class Repository(Store):
    """The first file that is found decides the commit of all the others."""

    def __init__(self, location: str, revision: str | None = None) -> None:
        self.location = location
        self.name = f"hf:{location}" + (f"@{revision}" if revision else "")
        self.revision = revision and unquote(revision)
        self._snapshot: Path | None = None
        self._files: dict[str, Path | None] = {}
        self._unknown: set[str] = set()
        # Why the hub cannot be reached. From then on only the cache is read.
        self._outage: str | None = None

    def fetch(self, file: str) -> Path | None:
        if file in self._files:
            return self._files[file]
        path = self._download(file)
        if path and not self._snapshot:
            self._snapshot = path.parents[file.count("/")]
            self.revision = self._snapshot.name
        if self._snapshot:
            self._files[file] = path
        return path

    def _download(self, file: str) -> Path | None:
        self._unknown.discard(file)
        try:
            return Path(
                huggingface_hub.hf_hub_download(
                    self.location,
                    file,
                    revision=self.revision,
                    local_files_only=self._outage is not None,
                )
            )
        except errors.GatedRepoError as error:
            raise InputError(
                f"the hub's model '{self.location}' is gated.\n"
                "Accept its terms on the hub, then run `hf auth login`."
            ) from error
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            raise self._not_found() from error
        except errors.LocalEntryNotFoundError as error:
            # A mirror may answer with a bare 404, which the client takes for an outage.
            if _status(error.__cause__) not in _REFUSALS:
                self._outage = self._outage or first_line(error.__cause__ or error)
                self._unknown.add(file)
        except errors.EntryNotFoundError:
            pass
        except errors.HFValidationError as error:
            raise InputError(
                f"'{self.location}' is not the name of a hub model.\nWrite hf:owner/name."
            ) from error
        except Exception as error:  # The HTTP library's errors share no base with the disk's.
            raise RuntimeFailure(
                f"'{file}' of '{self.location}' could not be downloaded: {first_line(error)}.\n"
                "Check the network and the free space, and try again."
            ) from error
        return None

    def require(self, file: str) -> Path:
        if path := self.fetch(file):
            return path
        raise self._unreachable() or InputError(
            f"the hub has no file '{file}' in '{self.location}'.\nCheck both names on the hub."
        )

    def require_known(self, files: Iterable[str]) -> None:
        absent = [file for file in files if not self.fetch(file)]
        if not self._snapshot:
            return
        # The client marks absent files there, but not those of a mirror that gives a bare 404.
        marks = self._snapshot.parents[1] / ".no_exist" / self._snapshot.name
        for file in set(absent) - self._unknown:
            with contextlib.suppress(OSError):
                (marks / file).parent.mkdir(parents=True, exist_ok=True)
                (marks / file).touch()
        if unknown := [f for f in absent if f in self._unknown and not (marks / f).exists()]:
            raise RuntimeFailure(
                f"the hub cannot be reached, and the cache does not tell whether "
                f"'{self.location}' has {', '.join(unknown)}: {self._outage}.\n"
                f"Run once with the network, or give the cached files as they are: {self._snapshot}"
            )

    def onnx_files(self) -> list[str]:
        if error := self._unreachable():
            raise error
        try:
            files = huggingface_hub.list_repo_files(self.location, revision=self.revision)
        except Exception as error:
            # Some mirrors serve files but no listings.
            if not any(self.fetch(file) for file in ("config.json", "README.md")):
                raise self._unreachable() or self._not_found() from error
            return []
        return sorted(file for file in files if file.endswith(".onnx"))

    def name_of(self, file: str) -> str:
        return f"{self.name}/{file}"

    def loading(self) -> dict[str, Any]:
        offline = self._outage is not None
        return {"revision": self.revision, "local_files_only": offline, "trust_remote_code": False}

    def notes(self) -> list[str]:
        if not self._snapshot:
            return []
        return [f"The model is hf:{self.location}@{self._snapshot.name}."]

    def _not_found(self) -> Error:
        return InputError(
            f"the hub has no model '{self.name.removeprefix('hf:')}'.\n"
            "Check the name; for a private model, run `hf auth login`."
        )

    def _unreachable(self) -> Error | None:
        if self._outage is None:
            return None
        return RuntimeFailure(
            f"'{self.location}' is not in the cache, and the hub cannot be reached: "
            f"{self._outage}.\n"
            "Check the network, HF_ENDPOINT and HF_HUB_OFFLINE, or give a local file."
        )


def store_of(model: str) -> tuple[Store, str]:
    """For a folder or "hf:owner/name[@revision][/file]", with the file if one is named."""
    if not model.startswith("hf:"):
        return Folder(model), ""
    match = _NAME.fullmatch(name := model.removeprefix("hf:").strip("/"))
    if not match or not stays_inside(name):
        raise InputError(
            f"'{model}' does not name a hub model.\n"
            "Write hf:owner/name, hf:owner/name@revision or hf:owner/name/path/in/repo.onnx."
        )
    file = posixpath.normpath(match["file"]) if match["file"] else ""
    return Repository(match["repository"], match["revision"]), file
