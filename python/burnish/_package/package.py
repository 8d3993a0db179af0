"""The result of optimizing, ready to run."""

import importlib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from burnish import _core
from burnish._base.arrays import Array, Arrays, as_arrays
from burnish._base.framework import Runner
from burnish._base.imports import require
from burnish._base.tensor_info import TensorInfo, tensor_infos
from burnish._errors import InputError, Unsupported, warn
from burnish._package.call import DROP_INS
from burnish._package.generation import Generator
from burnish._package.transcription import Transcriber
from burnish._samples.data import StrPath, is_path

if TYPE_CHECKING:
    from burnish._package.prediction import Predictor


def _run_live(core: _core.Package, runner: Runner) -> Callable[[Arrays], Arrays]:
    return lambda arrays: runner.run(core.checked(arrays), None)


class Package:
    """The verified versions of a model, with their evidence. Safe to call from several threads.

    `optimize` and `load` make packages. `str(package)` is the table and the verdict.
    """

    def __init__(self, core: _core.Package) -> None:
        self._core = core
        self._inputs = tensor_infos(core.inputs())
        self._outputs = tensor_infos(core.outputs())
        self._input_names = [info.name for info in self._inputs]
        self._call = json.loads(core.call())
        self._generator = Generator(core, self._call)
        self._transcriber = Transcriber(core)
        self._process = os.getpid()
        self._serve_with(core.take_live())

    def _serve_with(self, live: Runner | None) -> None:
        core = self._core
        self._live = live
        self._run = _run_live(core, self._live) if self._live else core.run
        kind = DROP_INS.get(self._call["kind"])
        self._predictor: Predictor | None = None
        self._drop_in = kind(self._call, core.inputs(), self._run, live) if kind else None

    def _leave_inherited_runner(self) -> None:
        """A framework's threads are gone in a forked child, where a call would wait for them."""
        if self._live and self._process != os.getpid() and self._core.variants():
            self._serve_with(None)

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """In the model's order."""
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """In the model's order."""
        return self._outputs

    @property
    def report(self) -> dict[str, Any]:
        """What `burnish optimize --json` prints."""
        report: dict[str, Any] = json.loads(self._core.report())
        return report

    @property
    def reports(self) -> list[dict[str, Any]]:
        """One for each kind of machine that it has a winner for, the newest first."""
        return [json.loads(report) for report in self._core.machines()]

    def run(self, inputs: Mapping[str, Any]) -> Arrays:
        """Run the fastest version that takes these shapes. Arrays go in and come out by name."""
        if not isinstance(inputs, Mapping):
            raise InputError(
                f"run() takes a dict, but was given {type(inputs).__name__}.\n"
                f"Key the arrays by {self._input_names}, or call the package itself."
            )
        self._leave_inherited_runner()
        outputs = self._run(as_arrays(inputs))
        return {info.name: outputs[info.name] for info in self._outputs}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call it as the source was called, for the same kind of result.

        An ONNX model takes its inputs in order or by keyword, and gives one array or a tuple.
        """
        self._leave_inherited_runner()
        if self._drop_in:
            return self._drop_in(args, kwargs)
        if self._call["kind"] == "generate":
            raise InputError(
                "the package generates text, and is not called as a module.\n"
                "Use generate() or transcribe(), or run() for the next token's logits."
            )
        if self._call["kind"] != "named":
            raise Unsupported(
                f"this version cannot call a package as a {self._call['kind']} model.\n"
                "Upgrade Burnish, or use run()."
            )
        if len(args) > len(self._input_names):
            raise InputError(
                f"the call has {len(args)} arguments, but the model's inputs are "
                f"{self._input_names}.\nGive one array for each."
            )
        inputs = dict(zip(self._input_names, args, strict=False))
        if twice := inputs.keys() & kwargs.keys():
            raise InputError(
                f"the input '{min(twice)}' is given by position and by keyword.\nGive it once."
            )
        outputs = tuple(self.run(inputs | kwargs).values())
        return outputs[0] if len(outputs) == 1 else outputs

    def _predicts(self) -> "Predictor":
        self._leave_inherited_runner()
        if self._predictor is None:
            from burnish._package.prediction import Predictor

            live = self._run if self._live else None
            self._predictor = Predictor(self._core, _core.side_files(self._core), live)
        return self._predictor

    def predict(
        self,
        inputs: Any = None,
        /,
        *,
        batch_size: int | None = None,
        show_progress_bar: bool | None = None,
        **options: Any,
    ) -> Any:
        """The answer of the model's task, as transformers' pipeline gives it.

        Args:
            inputs: A string, a pair, a picture or a recording, or a list of them.
            batch_size: The most texts in one call.
            show_progress_bar: By default, a list that takes long has one on a terminal.
            options: The task's own, such as `top_k`, `aggregation_strategy` or `threshold`. A
                `question` and its `context` may come here in place of the inputs.
        """
        if self._call["kind"] == "generate":
            raise InputError("the package generates text.\nUse generate() or transcribe().")
        if inputs is None and {"question", "context"} <= options.keys():
            question, context = options.pop("question"), options.pop("context")
            inputs = (question, context)
            if isinstance(question, list):
                contexts = context if isinstance(context, list) else [context] * len(question)
                inputs = list(zip(question, contexts, strict=True))
        return self._predicts().predict(inputs, batch_size, show_progress_bar, **options)

    def encode(
        self,
        sentences: str | Iterable[str],
        prompt_name: str | None = None,
        prompt: str | None = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
        *,
        precision: str = "float32",
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        normalize_embeddings: bool = False,
        truncate_dim: int | None = None,
    ) -> Any:
        """An embedder's vector of a text, or a row for each of several, as sentence-transformers'.

        Only `convert_to_tensor`, and `convert_to_numpy=False`, need PyTorch.
        """
        vectors = self._predicts().encode(
            sentences,
            batch_size,
            show_progress_bar,
            normalize_embeddings,
            truncate_dim,
            precision,
            prompt_name=prompt_name,
            prompt=prompt,
        )
        if convert_to_numpy and not convert_to_tensor:
            return vectors
        require(["torch"], "converting to a tensor", "torch")
        tensor = importlib.import_module("torch").from_numpy(vectors)
        return tensor if convert_to_tensor or isinstance(sentences, str) else list(tensor)

    def encode_query(self, sentences: str | Iterable[str], **options: Any) -> Any:
        """As `encode`, with the model's prompt for queries."""
        return self.encode(sentences, **{"prompt_name": "query", **options})

    def encode_document(self, sentences: str | Iterable[str], **options: Any) -> Any:
        """As `encode`, with the model's prompt for passages."""
        return self.encode(sentences, **{"prompt_name": "document", **options})

    def rank(
        self,
        query: str,
        documents: Sequence[str],
        top_k: int | None = None,
        return_documents: bool = False,
        *,
        prompt: str | None = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
        activation_fn: Callable[[Array], Any] | None = None,
    ) -> list[dict[str, Any]]:
        """A reranker's documents from the best on, each as its `corpus_id` and its `score`."""
        if isinstance(documents, str):
            raise InputError("the documents are one string.\nGive a list of them.")
        documents = list(documents)
        scores = self._predicts().scores(
            query, documents, batch_size, show_progress_bar, activation_fn, prompt
        )
        return [
            {"corpus_id": n, "score": scores[n]}
            | ({"text": documents[n]} if return_documents else {})
            for n in sorted(range(len(scores)), key=lambda n: -scores[n])[:top_k]
        ]

    def show_changes(self, data: StrPath, page: StrPath) -> None:
        """Write an HTML page of the raw inputs in a file or folder whose answers change most."""
        from burnish._package.answers import changes_page

        text = changes_page(self._core, Path(data), _core.side_files(self._core), [], "")
        Path(page).write_text(text, encoding="utf-8")

    def generate(self, /, *args: Any, **kwargs: Any) -> Any:
        """Continue prompts, with the settings of transformers' `generate`.

        A string, a list of messages, or a list of either gives the new text. Tokens give the whole
        sequences, as lists, a NumPy array or a tensor, whichever they came as.

        Args:
            seed: Makes sampling repeatable.
            stream: Give an iterator over one prompt's pieces of text, or its new tokens.
            chat: Whether a string is a user's message, if the model has a chat template.
            chat_template_kwargs: Variables for that template, such as `tools`.
            full_logits: Score every word exactly, in a model that has a shortlist.
        """
        if self._call["kind"] != "generate":
            raise InputError(
                "the package was made from one call, and does not generate text.\n"
                "Optimize a causal or encoder-decoder model of transformers, and name no metric."
            )
        return self._generator(args, kwargs)

    def transcribe(
        self,
        recording: Any,
        *,
        language: str | None = None,
        task: str | None = None,
        sampling_rate: float | None = None,
        timestamps: bool = False,
        **settings: Any,
    ) -> Any:
        """The text of a recording of any length.

        Args:
            recording: The path of a WAV, FLAC, MP3 or Ogg file, or the sound as an array.
            language: Its code or name, such as "de". By default it is detected.
            task: "transcribe", or "translate" for English.
            sampling_rate: Of an array, if it is not at the model's rate.
            timestamps: Give a dict of the `text`, the `language` and the timed `segments`.
            settings: As for `generate`, such as `num_beams`.
        """
        record = self._transcriber(recording, sampling_rate, (language, task, timestamps), settings)
        return record if timestamps else record["text"]

    def save(self, folder: StrPath) -> Path:
        """Write a folder. It replaces a package or an empty folder, and nothing else.

        Returns:
            The folder that has this winner. It is beside the given one if the search was cut
            short and an earlier winner stays.
        """
        written = _core.save(self._core, folder)
        self._warn_if_live()
        return written

    def _warn_if_live(self) -> None:
        if self._live:
            name, runtime, *_ = self._core.variants()[0]
            warn(
                f"the winner, on {self._live.name}, needs the module in memory. The saved package "
                f"holds the best ONNX version: '{name}' on {runtime}."
            )

    def __reduce__(self) -> tuple[Callable[..., "Package"], tuple[Any, ...]]:
        parcel = self._core.pack()
        self._warn_if_live()
        return _unpickle, parcel

    def __copy__(self) -> "Package":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "Package":
        """Nothing changes a package, so copies share its files and sessions."""
        return self.__copy__()

    def __str__(self) -> str:
        return self._core.summary().rstrip("\n")

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, infos)) for infos in (self._inputs, self._outputs))
        return f"<burnish.Package ({inputs}) -> ({outputs})>"

    def _repr_html_(self) -> str:
        return _core.html_summary(self._core.report())


def _unpickle(
    manifest: bytes, files: dict[str, bytes], threads: int | None, machine: str
) -> Package:
    return Package(_core.unpack(manifest, files, threads, machine))


def load(folder: StrPath, *, threads: int | None = None, machine: str | None = None) -> Package:
    """Read a saved package.

    Args:
        folder: As `save` or the command line wrote it.
        threads: In place of the count that was measured.
        machine: The name of the one whose winner to use. By default the one most like this.
    """
    return Package(_core.load(folder, threads, machine or ""))


def loaded(package: Package | StrPath) -> Package:
    if not isinstance(package, Package) and not is_path(package):
        raise InputError(
            f"the package is of type {type(package).__name__}.\n"
            "Give a burnish.Package, or its folder."
        )
    return package if isinstance(package, Package) else load(package)


def merge(packages: Iterable[Package | StrPath]) -> Package:
    """One package with the machines of all. Of two of a kind, the earlier in the list stays."""
    if is_path(packages) or not isinstance(packages, Iterable):
        raise InputError(f"merge was given {packages!r}.\nGive a list of packages or folders.")
    return Package(_core.merge([loaded(package)._core for package in packages], False))
