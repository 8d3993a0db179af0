"""The engine on each family of models, after the exact rewrites and with no search."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.engine_models import CASES, Arrays, Case
from tests.support.tools import Engine, Rewriter, open_plainly

SAMPLE = [12, 7], 12
OTHERS = [([1], 1), ([5, 2, 9], 9), ([70, 33], 70), ([3, 20, 11, 17, 6], 41)]
FLOAT = ["restructured", "joined", "unpadded", "packed"]
INT8 = ["int8 dynamic", "int8 packed"]


@dataclass(frozen=True)
class Rewritten:
    case: Case
    folder: Path

    def files(self, names: list[str]) -> list[Path]:
        return [file for name in names if (file := self.folder / f"{name}.onnx").exists()]

    def floats(self) -> list[Path]:
        return self.files(FLOAT) or self.files(["cleaned"])

    def calls(self) -> list[Arrays]:
        return [self.case.batch(*sizes) for sizes in OTHERS]


@pytest.fixture(scope="module")
def engine() -> Iterator[Engine]:
    yield (engine := Engine())
    engine.close()


@pytest.fixture(scope="module", params=CASES)
def model(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Rewritten:
    case, folder = CASES[request.param], tmp_path_factory.mktemp("versions")
    sample = case.batch(*SAMPLE)
    rewrite = Rewriter()
    applied = rewrite("engine", folder, case.export(sample), [sample])
    rewrite.close()
    assert "error" not in applied
    return Rewritten(case, folder)


def in_engine(
    engine: Engine, file: Path, calls: list[Arrays], threads: int = 1
) -> list[np.ndarray]:
    ran = engine(file, calls, threads)
    assert (ran.rest, ran.error) == (None, ""), file.name
    return [output for outputs in ran.outputs for output in outputs.values()]


def in_onnxruntime(file: Path, calls: list[Arrays]) -> list[np.ndarray]:
    session = open_plainly(file)
    return [session.run(None, call)[0] for call in calls]


def steps_of(engine: Engine, file: Path) -> Counter[str]:
    ran = engine(file, [])
    assert (ran.rest, ran.error) == (None, ""), file.name
    return Counter(ran.steps)


def test_it_is_taken_whole_with_attention_and_gelu_as_one_step(engine: Engine, model: Rewritten):
    assert bool(model.files(["packed"])) == model.case.skips_padding
    for file in model.floats() + model.files(INT8):
        steps = steps_of(engine, file)
        assert steps["Attention"] == model.case.attentions, file.name
        assert (steps["Gelu"], steps["Erf"]) == (model.case.gelus, 0), file.name


def test_floats_match_the_source_at_other_sizes(engine: Engine, model: Rewritten):
    expected = in_onnxruntime(model.folder / "source.onnx", model.calls())
    for file in model.floats():
        for got, wanted in zip(in_engine(engine, file, model.calls()), expected, strict=True):
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-4, err_msg=file.name, strict=True)


def test_every_product_is_int8_and_errs_as_in_onnxruntime(engine: Engine, model: Rewritten):
    def flat(outputs: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([output.ravel() for output in outputs])

    expected = flat(in_onnxruntime(model.folder / "source.onnx", model.calls()))
    assert model.files(INT8)
    for file in model.files(INT8):
        steps = steps_of(engine, file)
        products = sum(node.op_type == "MatMulInteger" for node in onnx.load(file).graph.node)
        assert steps["Int8MatMul"] == products > 0, file.name
        assert steps["MatMul"] + steps["Gemm"] == 0, file.name
        own = np.linalg.norm(flat(in_engine(engine, file, model.calls())) - expected)
        stock = np.linalg.norm(flat(in_onnxruntime(file, model.calls())) - expected)
        assert own < 1.5 * stock < 0.3 * np.linalg.norm(expected), file.name


def test_a_samples_bits_do_not_depend_on_its_batch_or_padding(engine: Engine, model: Rewritten):
    length = 13
    batches = [([length], length), ([length], 50), ([30, 4, 21, length], 30)]
    calls = [model.case.batch(*sizes) for sizes in batches]
    for file in model.floats() + model.files(INT8):
        outputs = in_engine(engine, file, calls) + in_engine(engine, file, calls[-1:], threads=3)
        alone, *others = (out[-1, :length] if out.ndim == 3 else out[-1] for out in outputs)
        for other in others:
            np.testing.assert_array_equal(other, alone, err_msg=file.name)
