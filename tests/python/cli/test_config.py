"""What a CI job relies on: options from a file, and summaries."""

import json
import shutil

import pytest

import burnish
from tests.support import QUICK_FLAGS

CONFIG = """# For every command.
data = "data/samples.npz"

[optimize]
model = "net.onnx"
max-drop = "2%"
runtime = ["onnxruntime"]
threads = 1
time_limit = "90s"
seed = 7

[verify]
package = "net.burnish"
min-speedup = 1000
"""


@pytest.fixture
def project(cli, model, samples):
    (cli.folder / "data").mkdir()
    shutil.copy(samples, cli.folder / "data")
    shutil.copy(model, cli.folder)
    (cli.folder / "burnish.toml").write_text(CONFIG)
    return cli


def test_options_come_from_the_file_and_the_command_line_wins(project):
    finished = project("optimize", "--seed", "3", "--json").expect(0)
    assert "Options from burnish.toml" in finished.err
    report = finished.json()
    assert report["gate"]["max_drop"] == 0.02
    assert report["samples"].items() >= {"count": 24, "seed": 3}.items()
    assert "1000" in project("verify", "--json").expect(1).json()["failures"][0]
    project("verify", "net.burnish", "--data", "data/samples.npz", "--no-config").expect(0)


def test_paths_start_at_the_file_however_it_was_saved(project):
    (project.folder / "burnish.toml").unlink()
    text = "\ufeff" + CONFIG.replace('"data/', '"').replace('"net.onnx"', "'../net.onnx'")
    (project.folder / "data" / "ci.toml").write_text(text, newline="\r\n")
    report = project("optimize", "--config", "data/ci.toml", "--json").expect(0).json()
    assert report["samples"].items() >= {"count": 24, "seed": 7}.items()


@pytest.mark.parametrize(
    ("text", "cause", "next_step"),
    [
        ("max-dorp = 1", "no option 'max-dorp'", "without its dashes"),
        ("[optimise]\nseed = 1", "[optimise] is not a command", "[optimize]"),
        ("[verify]\ngoal = 'size'", "no option 'goal' of verify", "without its dashes"),
        ("library = 'onnxruntime=x.so'", "a library is code", "--library"),
        ("quiet = 'yes'", "quiet is 'yes'", "true or false"),
    ],
)
def test_a_wrong_file_is_refused(cli, model, text, cause, next_step):
    (cli.folder / "burnish.toml").write_text(text)
    cli.refuses("optimize", model, cause=cause, next_step=next_step)


def test_verify_writes_a_summary_also_when_it_fails(cli, model, samples):
    shutil.copy(model, cli.folder / "a|b<i>.onnx")
    cli("optimize", "a|b<i>.onnx", "-o", "net", *QUICK_FLAGS).expect(0)
    verify = "verify", "net", "--data", samples
    finished = cli(*verify, "--min-speedup", "1000", "--markdown", "-o", "a.md", "-o", "a.json")
    assert finished.expect(1).out == (cli.folder / "a.md").read_text()
    assert finished.out.startswith("## a\\|b\\<i\\>.onnx\n\n**Failed")
    assert "\n|---|---|---:|" in finished.out
    assert not json.loads((cli.folder / "a.json").read_text())["passed"]
    assert "**Passed" in burnish.verify(cli.folder / "net", samples).markdown
