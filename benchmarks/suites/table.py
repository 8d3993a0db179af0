"""The table of suites."""

from dataclasses import dataclass, field
from types import ModuleType

from benchmarks.suites import (
    architectures,
    cost,
    deploy,
    eager,
    embedding,
    flax_resnet,
    generation,
    growth,
    mnist,
    overhead,
    peers,
    promise,
    search,
    speech,
    tasks,
    techniques,
)


@dataclass(frozen=True)
class Suite:
    """The module has `MODELS`, and `measure(model, options)`, which yields the table's rows.

    One that offers --publish also yields a `Comparison` for each of its cases.

    It imports a framework or a rival only inside functions. `needs` are checked beforehand.
    """

    module: ModuleType
    flags: str = ""
    needs: str = ""
    defaults: dict[str, object] = field(default_factory=dict)


SUITES = {
    "peers": Suite(
        peers,
        "--max-drop --seed --threads --time-limit --peers-only --all-rows --reuse --publish",
        needs="onnxruntime openvino nncf sympy",
    ),
    "search": Suite(
        search,
        "--max-drop --seed --threads --limits --also --reuse",
        defaults={"models": ["distilbert_32", "resnet18"]},
    ),
    "promise": Suite(
        promise,
        "--max-drop --time-limit --seeds --jobs --reuse",
        defaults={"threads": 1, "time_limit": "45s"},
    ),
    "generation": Suite(
        generation,
        "--max-drop --threads --time-limit --all-rows --reuse --publish",
        "ctranslate2 gguf llama_cpp",
        defaults={"max_drop": "2%"},
    ),
    "speech": Suite(
        speech,
        "--max-drop --threads --time-limit --all-rows --reuse --publish",
        "faster_whisper jiwer",
        defaults={"max_drop": "2%"},
    ),
    "tasks": Suite(
        tasks,
        "--max-drop --threads --time-limit --reuse --publish",
        "jiwer piper pycocotools pytrec_eval sentence_transformers seqeval sklearn torchmetrics",
        defaults={"max_drop": "2%"},
    ),
    "embedding": Suite(
        embedding,
        "--max-drop --threads --time-limit --reuse --publish",
        "nncf",
        defaults={"max_drop": "2%"},
    ),
    "techniques": Suite(techniques, "--threads --reuse"),
    "deploy": Suite(deploy, "--time-limit --reuse", defaults={"time_limit": "2m"}),
    "eager": Suite(eager, "--seed --threads --time-limit --reuse"),
    "architectures": Suite(architectures, "--seed --threads"),
    "overhead": Suite(overhead),
    "flax_resnet": Suite(flax_resnet, "--seed --threads --time-limit --reuse", needs="flax"),
    "mnist": Suite(mnist, "--seed --time-limit", needs="flax optax"),
    "cost": Suite(cost, needs="torchvision transformers"),
    "growth": Suite(growth, defaults={"threads": 1}),
}
