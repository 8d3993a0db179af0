"""Every node case of the onnx package's backend tests, read, written and rewritten with no gate.

A case is tried as it stands, with all its inputs but the first as constants, and with all as
constants, since most rules need some. The engine runs each form that it takes whole.
"""

import functools
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from tests.support.tools import Engine, Rewriter, open_plainly

EXCEPTIONS = Path(__file__).with_name("conformance_exceptions.txt")
RANDOM = {"Bernoulli", "RandomUniformLike"}
ENGINES = [open_plainly, lambda model: ReferenceEvaluator(onnx.load_from_string(model))]


@functools.cache
def node_cases():
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_close(actual, expected, case):
    if isinstance(expected, list):
        pairs = zip(actual, map(as_array, expected), strict=False)
        return len(actual) == len(expected) and all(is_close(a, e, case) for a, e in pairs)
    if expected is None or actual is None:
        return expected is actual
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        return False
    if expected.dtype.kind in "OSU":
        return bool((actual == expected).all())
    if actual.dtype != expected.dtype:
        return False
    wide = complex if expected.dtype.kind == "c" else float
    # As onnx's own runner does for this type.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    return np.allclose(actual.astype(wide), expected.astype(wide), rtol, case.atol, equal_nan=True)


def passes(engine, model, feeds, case):
    try:
        outputs = engine(model.SerializeToString()).run(None, feeds)
        return is_close(list(outputs), list(case.data_sets[0][1]), case)
    except Exception:
        return False


def forms_of(case):
    """Each model with its feeds."""
    inputs = dict(zip((i.name for i in case.model.graph.input), case.data_sets[0][0], strict=True))
    seen = set()
    for kept in (len(inputs), 1, 0):
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        model.ir_version = max(model.ir_version, 4)
        feeds = {name: as_array(value) for name, value in inputs.items()}
        for info in list(model.graph.input)[kept:]:
            if info.type.HasField("tensor_type"):
                array = np.asarray(feeds.pop(info.name))
                model.graph.initializer.append(numpy_helper.from_array(array, info.name))
                model.graph.input.remove(info)
        if len(feeds) not in seen:
            seen.add(len(feeds))
            yield model, feeds


def essence(message):
    """What it says, however its tensors are stored and whichever defaults are spelled out."""
    if isinstance(message, onnx.TensorProto):
        array = numpy_helper.to_array(message)
        content = array.tolist() if array.dtype == object else array.tobytes()
        return message.data_type, array.shape, content
    if not hasattr(message, "ListFields"):
        return repr(message)
    said = {}
    for field, value in message.ListFields():
        if field.name in ("initializer", "attribute", "opset_import"):
            said[field.name] = {getattr(v, "name", None) or v.domain: essence(v) for v in value}
        elif field.is_repeated:
            said[field.name] = list(map(essence, value))
        elif value != "":
            said[field.name] = essence(value)
    return said


def fault_of(case, rewrite, folder, counts):
    for source, feeds in forms_of(case):
        applied = rewrite("exact", folder, source)
        if "error" in applied:
            return applied["error"]
        if essence(onnx.load(folder / "written.onnx")) != essence(source):
            return "it has changed by being read and written"
        counts["forms"] += 1
        counts["rewritten"] += bool(applied)
        cleaned = onnx.load(folder / "cleaned.onnx")
        if any(node.op_type in RANDOM for node in cleaned.graph.node):
            return "Its outputs are random."
        if any(passes(engine, cleaned, feeds, case) for engine in ENGINES):
            continue
        if not any(passes(engine, source, feeds, case) for engine in ENGINES):
            return "Neither runtime gives its outputs, even before Burnish reads it."
        if "fold-constants" in applied and not passes(open_plainly, source, feeds, case):
            return "ONNX Runtime misses its outputs, and computes the constants that are folded."
        return f"Its outputs are wrong after {', '.join(applied)}."
    return None


def read_exceptions():
    """Each block is a reason, and then the names of its cases."""
    blocks = (block.partition("\n") for block in EXCEPTIONS.read_text().split("\n\n"))
    return {name: reason for reason, _, names in blocks for name in names.split()}


def test_every_node_case_survives_or_is_a_known_exception(tmp_path):
    rewrite, counts, cases = Rewriter(), Counter(), node_cases()
    with warnings.catch_warnings(action="ignore"):
        faults = {case.name: fault_of(case, rewrite, tmp_path, counts) for case in cases}
    rewrite.close()
    faults = {name: fault for name, fault in faults.items() if fault}
    print(f"{len(cases) - len(faults)} of {len(cases)} cases of onnx {onnx.__version__}; {counts}")
    assert counts["rewritten"] > len(cases) / 2
    known = read_exceptions()
    unexpected = [f"{name}: {fault}" for name, fault in faults.items() if known.get(name) != fault]
    unexpected += [
        f"{name} is listed, but passes or is gone" for name in known.keys() - faults.keys()
    ]
    assert not unexpected, "\n".join(unexpected)


def test_the_engine_gives_the_outputs_of_every_case_that_it_takes(tmp_path):
    engine, file, taken, faults = Engine(), tmp_path / "case.onnx", set(), []
    for case in node_cases():
        for model, feeds in forms_of(case):
            if not all(isinstance(feed, np.ndarray | np.generic) for feed in feeds.values()):
                continue
            file.write_bytes(model.SerializeToString())
            ran = engine(file, [feeds])
            if ran.rest is not None:
                continue
            taken.add(case.name)
            outputs = [own[output.name] for own in ran.outputs for output in model.graph.output]
            if is_close(outputs, list(case.data_sets[0][1]), case):
                continue
            # A few cases ask for more digits than a sum in float32 has.
            if passes(open_plainly, model, feeds, case) or not is_close(
                outputs, open_plainly(file).run(None, feeds), case
            ):
                faults.append(f"{case.name} with {len(feeds)} inputs: {ran.error or 'wrong'}")
    engine.close()
    print(f"{len(taken)} of {len(node_cases())} cases")
    assert not faults, "\n".join(faults)
    assert len(taken) >= 400
