"""The steps of the Flax benchmark. Each runs in a process of its own."""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from models import MODELS, Arrays
from runners import Runner

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

CHECKED_BATCHES = (1, 3, 8)
LOSSLESS_SAMPLES = 16
# So that the winner is what a saved package holds.
RUNTIMES = ("onnxruntime", "openvino")
_LEAVES = {
    "bias": ("params", "bias"),
    "running_mean": ("batch_stats", "mean"),
    "running_var": ("batch_stats", "var"),
}


def describe(report: dict[str, Any]) -> str:
    row = report["candidates"][report["shipped"][0]]
    share = f", {row['integer_share']:.0%} integer" if row["integer_share"] else ""
    early = " (the search ended early)" if report["ended_early"] else ""
    return f"{row['name']} on {row['runtime']} in {row['settings']['precision']}{share}{early}"


def check(name: str, seed: int, threads: int) -> dict[str, str]:
    """A saved package of the full-size model, against JAX on fresh inputs."""
    import jax

    import burnish
    from tests.support.flax_models import FULL

    case = FULL[name]
    variables = case.variables()
    start = time.perf_counter()
    package = burnish.optimize(
        case.module,
        case.batch(8, seed),
        params=variables,
        threads=threads,
        seed=seed,
        runtimes=RUNTIMES,
        time_limit=40,
    )
    seconds = time.perf_counter() - start
    report = package.report
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        package.save(Path(folder) / "package")
        saved = burnish.load(Path(folder) / "package")
        for rows in CHECKED_BATCHES:
            x = case.batch(rows, seed + rows)
            expected = np.asarray(jax.jit(case.module.apply)(variables, x))
            errors.append(np.linalg.norm(saved(x) - expected) / np.linalg.norm(expected))
    speedup = report["candidates"][report["shipped"][0]]["speedup"]
    return {
        "Model": name,
        "Input": str(saved.inputs[0]),
        "Saved": describe(report),
        "Speed-up over jitted JAX": f"{speedup['value']:.2f}" if speedup else "not timed",
        f"Relative error at batch {CHECKED_BATCHES}": ", ".join(f"{e:.0e}" for e in errors),
        "Job, s": f"{seconds:.0f}",
    }


def timm_variables() -> Any:
    from flax.traverse_util import unflatten_dict
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    variables = {}
    weights = load_file(hf_hub_download(MODELS["resnet50"].hub_name, "model.safetensors"))
    for key, array in weights.items():
        *parts, leaf = key.split(".")
        layers = ".".join(f"_{p}" if p.isdigit() else p for p in parts).replace("._", "_")
        if leaf == "weight" and array.ndim > 1:
            # PyTorch has the outputs and the inputs first, and Flax has them last.
            kind, leaf, array = "params", "kernel", np.moveaxis(array, (0, 1), (-1, -2))
        elif leaf == "weight":
            kind, leaf = "params", "scale"
        elif leaf in _LEAVES:
            kind, leaf = _LEAVES[leaf]
        else:
            continue
        variables[kind, *layers.split("."), leaf] = array
    return unflatten_dict(variables)


def channels_last(pixels: Any) -> Any:
    return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))


def optimize(origin: str, export: Path, target: Path, options: dict[str, Any]) -> None:
    """`export` holds the PyTorch model's ONNX file and its samples."""
    import burnish

    count = None if options.get("max_drop") else LOSSLESS_SAMPLES
    with np.load(export / "samples.npz") as file:
        pixels, labels = file["x"][:count], file["labels"][:count]
    model: Any = export / "model.onnx"
    if origin == "Flax":
        from tests.support.flax_models import ResNet

        model, pixels = ResNet(), channels_last(pixels)
        options = options | {"params": timm_variables()}
    package = burnish.optimize(model, pixels, labels, runtimes=RUNTIMES, **options)
    print(package)
    package.save(target)


def report_of(package: Path) -> dict[str, Any]:
    import burnish

    return burnish.load(package).report


def open_package(package: Path, origin: str) -> Runner:
    """A feed has the same pixels in the layout of each origin."""
    import burnish

    loaded = burnish.load(package)
    (given,), (result,) = loaded.inputs, loaded.outputs

    def run(feed: Arrays) -> Any:
        return loaded.run({given.name: feed[origin]})[result.name]

    return run
