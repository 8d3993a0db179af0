"""A package's model as files for a stock runtime, or for Triton."""

import json
from dataclasses import dataclass
from pathlib import Path

from burnish import _core
from burnish._commands.common import ProgressFunction, Result, options_for, spool_for
from burnish._package.package import Package, loaded
from burnish._samples.data import Data, DataOptions, StrPath, is_path


@dataclass(frozen=True)
class Exported(Result):
    """`str(exported)` names the files, and says how they were checked."""

    files: list[Path]


def export(
    package: Package | StrPath,
    output: StrPath,
    *,
    to: str,
    data: Data | None = None,
    name: str | None = None,
    model_version: int | None = None,
    backend: str | None = None,
    max_batch: int | None = None,
    warmup: bool = False,
    response_cache: bool = False,
    replace: bool = False,
    data_options: DataOptions | None = None,
    progress: bool | ProgressFunction | None = None,
) -> Exported:
    """Write the model for deployment, once the files have answered as the package does.

    Args:
        package: A package, or its folder.
        output: The folder to write, or Triton's model repository.
        to: "onnx", "openvino", "triton", or "engine" for ONNX Runtime with the library of
            Burnish's engine. The options from `name` to `replace` are Triton's.
        data: Samples for the comparison. By default inputs are random.
        name: The model's name. A package that is given by its folder has that folder's.
        model_version: By default the next.
        backend: "engine", "onnxruntime" or "openvino". By default the best variant's.
        max_batch: In place of the size that is measured; 0 for no batching.
        warmup: Whether the server runs a call before the model is ready.
        response_cache: Whether the server may cache the model's answers.
        replace: Whether that version and the model's config.pbtxt may be replaced.
        data_options: In place of those that the package keeps.
        progress: As for `optimize`.
    """
    if name is None and to == "triton" and is_path(package):
        name = Path(package).resolve().stem
    options = options_for("export", locals())
    package = loaded(package)
    own = _core.export(package._core, output, spool_for(package, data), options)
    return Exported(json.loads(own.report), own.summary, own.files)
