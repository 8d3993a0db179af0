"""The tutorial's commands and code, as they stand on its page."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support import COMMAND, REPOSITORY


@pytest.mark.hub
def test_it_leads_from_the_hub_to_answers_and_an_export(tmp_path):
    page = (REPOSITORY / "docs" / "tutorial.md").read_text()
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    env = os.environ | {"PATH": os.pathsep.join([str(COMMAND.parent), *os.get_exec_path()])}
    printed = []
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.M | re.S):
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"
        printed.append(done.stdout)

    optimized, shown, answer, *_ = printed
    assert re.search(r"The winner is 'int8.*\nnDCG@10 drops .* on 220 held-out queries", optimized)
    assert len(optimized.splitlines()) < len(shown.splitlines())
    assert f"This prints `{answer.strip()}`" in page
    lines = (tmp_path / "vectors.jsonl").read_text().splitlines()
    assert [len(json.loads(line)["output"]) for line in lines] == [384] * 293
    for name in ("changes.html", "minilm.burnish/report.html", "model_repository/minilm/1"):
        assert (tmp_path / name).exists()
