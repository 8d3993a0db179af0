"""Jobs for Ray, as far as they need no cluster."""

import pytest

import burnish
import burnish.ray
from burnish._fleet.transfer import pack, pack_tokenizer


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_dorp": 0.01}, "no option 'max_dorp'"),
        ({"nodes": ["avx2"]}, "'avx2' is no kind of node"),
        ({"nodes": "each", "machine": "a"}, "names its own machine"),
    ],
)
def test_a_wrong_job_is_refused_when_it_is_made(options, message):
    with pytest.raises(burnish.InputError, match=message):
        burnish.ray.Job("net.onnx", **options)


def sent(packed):
    return {name for chunk in packed.chunks for name, _ in chunk}


def test_only_the_files_that_a_job_needs_are_sent(tmp_path):
    needed = {
        "net.py": "import os, layers\ndef make():\n    from blocks.big import Big\n",
        "layers.py": "import importlib, net\nimportlib.import_module('late')\n",
        "late.py": "",
        "blocks/__init__.py": "",
        "blocks/big.py": "from . import small\n",
        "blocks/small.py": "",
    }
    others = ["settings.py", "blocks/unused.py", "tokenizer.json", "tokenizer_config.json"]
    others += ["data/a.txt", "data/.env", "data/.git/config"]
    for name, text in (needed | dict.fromkeys(others, "")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sent(pack(f"{tmp_path}/net.py:make", list, is_model=True)) == needed.keys()
    assert sent(pack(tmp_path / "data", list)) == {"data/a.txt"}
    assert sent(pack_tokenizer(tmp_path, list)) == {"tokenizer.json", "tokenizer_config.json"}


def test_refusals_that_need_no_cluster(cli, model):
    cli.refuses("optimize", model, model, cause="for a cluster", next_step="--ray")
    cli.refuses("optimize", model, "--node", "each", cause="for a cluster", next_step="--ray")
    cli.refuses("optimize", model, model, "--ray", "auto", cause="two models", next_step="Rename")
