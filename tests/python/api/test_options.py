"""Python's keywords are the rows of the core's table of options."""

import inspect
from pathlib import Path

import numpy as np
import pytest

import burnish
from burnish import _core
from burnish._commands.technique import Trial

ROWS = [(command, keyword) for command, parse in _core.OPTIONS.items() for keyword in parse({})]
READING = vars(burnish.DataOptions())
# These describe the model or are functions, so they have no flag.
PYTHONS_OWN = {"params", "dynamic_axes", "verify", "data_options", "progress", "data"}


def keywords_of(command):
    parameters = inspect.signature(getattr(burnish, command)).parameters
    names = {name for name, own in parameters.items() if own.kind == own.KEYWORD_ONLY}
    names |= Trial.__annotations__.keys() if "trial" in parameters else set()
    return names | READING.keys() if "data_options" in names else names


@pytest.mark.parametrize("command", _core.OPTIONS)
def test_a_signature_has_the_rows_of_its_table(command):
    functions = {"metric"} if command == "verify" else set()
    assert keywords_of(command) - PYTHONS_OWN - functions == _core.OPTIONS[command]({}).keys()


def test_each_keyword_reaches_its_row():
    for command, keyword in ROWS:
        wrong = {keyword: object()}
        given = {"data_options": burnish.DataOptions(**wrong)} if keyword in READING else wrong
        given = {"to": "onnx"} | given if command == "export" else given
        with pytest.raises(burnish.InputError, match=rf"^{keyword}\W+object object .* is not a?"):
            getattr(burnish, command)("absent", "absent", **given)


def test_each_row_keeps_a_value_and_leaves_the_others():
    values = [True, 7, 0.25, "example", Path("example"), [7], ["example"], {"x": (4, 2)}]
    for command, keyword in ROWS:
        parse, kept = _core.OPTIONS[command], []
        for value in values:
            try:
                options = parse({keyword: value})
            except burnish.InputError:
                continue
            if options[keyword] in (value, {"x": [4, 2]}):
                kept.append(value)
                assert options | {keyword: None} == parse({}) | {keyword: None}
                # A Ray job carries these, and its node reads them again.
                assert parse(options) == options
        assert kept, (command, keyword)


@pytest.mark.parametrize(
    ("command", "keyword", "given", "value"),
    [
        ("optimize", "max_drop", "0.7%", 0.007),
        ("optimize", "time_limit", "2m", 120),
        ("optimize", "max_latency", "50ms", 0.05),
        ("optimize", "cache_limit", "2MB", 2_000_000),
        ("optimize", "runtimes", "openvino", ["openvino"]),
        ("optimize", "image_size", np.int64(32), [32]),
        ("optimize", "mean", np.array([1, 2, 4], np.float32), [1, 2, 4]),
        ("bench", "batch_sizes", range(1, 3), [1, 2]),
        ("cost", "shapes", {"length": 8, "x": (1, 2)}, {"length": [8], "x": [1, 2]}),
        ("cost", "layer_bits", {"b*": 8, "a": (8, 4)}, {"b*": (8, 8), "a": (8, 4)}),
    ],
)
def test_short_forms(command, keyword, given, value):
    assert _core.OPTIONS[command]({keyword: given})[keyword] == value


def test_the_commands_options_become_a_job_for_ray(model, tmp_path, monkeypatch):
    jobs = []
    monkeypatch.setattr("burnish._fleet.command.optimize", lambda own, **_: jobs.extend(own))
    flags = ["--max-drop=2%", "--runtime=openvino", "--mean=1,2,3", "--bgr", "--cache-limit=0"]
    _core.run_cli(["optimize", model, "--ray=unused", "-o", tmp_path, "--no-config", *flags])
    (job,) = jobs
    wanted = {"max_drop": 0.02, "runtimes": ["openvino"], "cache_limit": 0, "cache": None}
    assert job.options.items() >= wanted.items()
    assert job.options["data_options"] == burnish.DataOptions(mean=[1, 2, 3], bgr=True)
