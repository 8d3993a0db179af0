"""Run libFuzzer on each parser, under the address and undefined-behaviour sanitizers.

`make fuzz` builds the program and runs this. The first inputs come from the tests' own models and
from JAX. An input that makes a parser fail is left in WORK/findings.
"""

import argparse
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tests.support import REPOSITORY

PARSERS = ["onnx", "hlo", "stablehlo", "npy", "npz", "safetensors", "manifest"]
PARSERS += ["generation", "cache", "text", "engine"]
LONGEST = 30_000
ARRAYS = [
    np.arange(24, dtype=np.float32).reshape(2, 3, 4),
    np.asfortranarray(np.arange(12, dtype=">i8").reshape(2, 3, 2)),
    np.ones((2, 1), bool),
    np.ones(2, np.complex64),
]


def onnx_models() -> Iterator[Any]:
    from onnx.backend.test.case.node import collect_testcases

    from tests.support.random_graphs import random_graph

    yield from (random_graph(seed)[0] for seed in range(20))
    with np.errstate(all="ignore"):
        cases = collect_testcases(None)
    yield from (case.model for case in cases[::3])


def text_forms() -> Iterator[bytes]:
    for test in (REPOSITORY / "tests" / "cpp").rglob("*_test.cpp"):
        yield from re.findall(rb'R"\((.*?)\)"', test.read_bytes(), re.DOTALL)


def jax_programs(as_text: bool) -> Iterator[bytes]:
    import jax

    from tests.support.stablehlo_cases import CASES
    from tests.support.stablehlo_text import SIZES, in_generic_syntax, text_of, values

    for function, *specs in CASES.values():
        with jax.enable_x64(specs[0].split(":")[0].endswith("64")):
            if as_text:
                yield text_of(function, specs).encode()
                yield in_generic_syntax(text_of(function, specs, symbolic=False)).encode()
            else:
                lowered = jax.jit(function).lower(*(values(spec, SIZES[1], 0) for spec in specs))
                yield lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()


def saved_by(save: Any, *arrays: Any, **named: Any) -> bytes:
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def manifests() -> Iterator[bytes]:
    return map(Path.read_bytes, (REPOSITORY / "tests" / "packages").glob("*/manifest.json"))


def seeds_of(parser: str) -> Iterator[bytes]:
    pairs = list(itertools.permutations(ARRAYS, 2))
    if parser in ("onnx", "engine"):
        yield from (model.SerializeToString() for model in onnx_models())
    elif parser in ("hlo", "stablehlo"):
        yield from jax_programs(parser == "stablehlo")
    elif parser == "npy":
        yield from (saved_by(np.save, array) for array in ARRAYS)
    elif parser == "npz":
        for save in (np.savez, np.savez_compressed):
            yield from (saved_by(save, x=x, labels=labels) for x, labels in pairs)
    elif parser == "safetensors":
        from safetensors.numpy import save

        yield save({"x": ARRAYS[0], "y": ARRAYS[2]}, {"by": "a test"})
    elif parser == "manifest":
        yield from manifests()
    elif parser == "generation":
        calls = (json.loads(text)["components"][0]["call"] for text in manifests())
        yield from (json.dumps(call).encode() for call in calls)
    elif parser == "cache":
        header = b'{"hash": "", "tensors": [["x", 1, [2, 3, 4]]]}\n'
        yield header.ljust(64, b"\0") + ARRAYS[0].tobytes()
    else:
        yield from text_forms()


def fill_corpus(parser: str, corpus: Path) -> None:
    if corpus.exists():
        return
    seeds = [seed for seed in seeds_of(parser) if len(seed) <= LONGEST]
    corpus.mkdir(parents=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)


def fuzz(parser: str, arguments: argparse.Namespace) -> bool:
    work = arguments.work
    command = [work / "bin" / "burnish-fuzz", f"--{parser}", work / "corpus" / parser]
    command += [f"-max_total_time={arguments.seconds}", f"-max_len={LONGEST}", "-timeout=60"]
    command += ["-rss_limit_mb=4000", f"-artifact_prefix={work}/findings/{parser}-"]
    # In memory, where there is such a folder: some parsers read only files.
    scratch = tempfile.mkdtemp(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
    with (log := work / f"{parser}.log").open("w") as file:
        status = subprocess.call(command, stderr=file, env=os.environ | {"TMPDIR": scratch})
    shutil.rmtree(scratch)
    steps = re.findall(r"^#(\d+)\s.*cov: (\d+)", log.read_text(errors="replace"), re.MULTILINE)
    runs, edges = steps[-1] if steps else (0, 0)
    print(
        f"| {parser} | {int(runs):,} | {int(edges):,} | {log if status else 'none'} |", flush=True
    )
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parsers", nargs="+", choices=PARSERS, default=PARSERS)
    parser.add_argument("--seconds", type=int, default=300, help="for each; default: 300")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--work", type=Path, default=REPOSITORY / "build" / "fuzz")
    arguments = parser.parse_args()
    (arguments.work / "findings").mkdir(exist_ok=True)
    for name in arguments.parsers:
        fill_corpus(name, arguments.work / "corpus" / name)
    print("| Parser | Inputs | Edges | Finding |\n|---|---:|---:|---|", flush=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda name: fuzz(name, arguments), arguments.parsers))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
