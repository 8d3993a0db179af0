"""hf: models, from a hub on loopback and from the real one."""

import hashlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest

import burnish
from burnish._hub.config import default_metric
from tests.support import QUICK_FLAGS, REPOSITORY, classifier, two_by_two

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files`, keyed by owner/name/path, as the commit COMMIT and the tag v1."""

    def do_GET(self):
        path = self.path.partition("?")[0].removeprefix("/api/models").lstrip("/")
        owner, name, action, revision, *file = [*path.split("/"), "", ""]
        file = list(filter(None, file))
        self.server.asked.append((action, revision, "/".join(file)))
        prefix = f"{owner}/{name}/"
        held = {
            k.removeprefix(prefix): v for k, v in self.server.files.items() if k.startswith(prefix)
        }
        if not held:
            self.reply(404, error="RepoNotFound")
        elif action == "resolve" and revision not in ("main", "v1", COMMIT):
            self.reply(404, error="RevisionNotFound")
        elif action == "tree":
            listing = [{"type": "file", "path": p, "size": 1, "oid": "0"} for p in held]
            self.reply(*((200, json.dumps(listing).encode()) if self.server.lists else (403,)))
        elif "/".join(file) in held:
            self.reply(200, held["/".join(file)])
        else:
            self.reply(404, error=None if self.server.is_mirror else "EntryNotFound")

    do_HEAD = do_GET

    def reply(self, status, body=b"", error=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        if status == 200 or error:
            self.send_header("X-Repo-Commit", COMMIT)
        if error:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.lists, server.is_mirror, server.asked = {}, True, False, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path_factory.mktemp("cache")))
        for name in ("HF_TOKEN", "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.shutdown()


FLOAT = classifier().SerializeToString()
OTHER = two_by_two().SerializeToString()


def first_input(cli, name, **options):
    return cli("show", name, "--json", **options).expect(0).json()["inputs"][0]["name"]


def test_the_float_model_is_preferred(cli, hub):
    hub.files = {"o/n/onnx/model_int8.onnx": OTHER, "o/n/export/net.onnx": FLOAT}
    assert first_input(cli, "hf:o/n") == "x"
    assert first_input(cli, "hf:o/n/onnx/model_int8.onnx") == "z"


def test_no_listing_is_needed_and_then_no_network(cli, hub):
    hub.files, hub.lists, hub.is_mirror = {"o/n/model.onnx": FLOAT}, False, True
    assert first_input(cli, "hf:o/n") == "x"
    assert first_input(cli, "hf:o/n", env={"HF_HUB_OFFLINE": "1"}) == "x"


def test_an_outage_does_not_drop_the_models_settings(cli, hub):
    hub.files = {"o/n/model.onnx": FLOAT, "o/n/config.json": b"{}"}
    assert first_input(cli, "hf:o/n") == "x"
    next(Path(os.environ["HF_HOME"]).rglob("config.json")).unlink()
    offline = {"HF_HUB_OFFLINE": "1"}
    cli.refuses("show", "hf:o/n", cause="has config.json", next_step=COMMIT, env=offline)


def test_a_revision_is_resolved_once_and_a_subfolder_has_its_own_files(cli, hub, samples):
    hub.files = {
        "o/n/small/onnx/model.onnx": FLOAT,
        "o/n/small/config.json": b'{"architectures": ["BertModel"]}',
        "o/n/config.json": b'{"architectures": ["BertForSequenceClassification"]}',
    }
    args = ("hf:o/n@v1/small/onnx/model.onnx", "--data", samples, "--json", *QUICK_FLAGS)
    report = cli("optimize", *args).expect(0).json()
    assert report["gate"]["metric"] == "cosine"
    assert f"The model is hf:o/n@{COMMIT}." in report["notes"]
    unpinned = {asked for asked in hub.asked if asked[0] == "resolve" and asked[1] != COMMIT}
    assert unpinned == {("resolve", "v1", "small/onnx/model.onnx")}


def test_bin_weights_are_not_reported_for_conversion(cli):
    code = "import os, burnish._hub; print(os.environ['DISABLE_SAFETENSORS_CONVERSION'])"
    unset = f"import os; os.environ.pop('DISABLE_SAFETENSORS_CONVERSION', 0); {code}"
    assert cli("-c", unset, program=sys.executable).expect(0).out == "1\n"


def test_external_data_and_the_metric_come_along(cli, hub, samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    onnx.save(classifier(), folder / "model.onnx", save_as_external_data=True, location="w.bin")
    hub.files = {f"o/net.v2/onnx/{path.name}": path.read_bytes() for path in folder.iterdir()}
    hub.files["o/net.v2/config.json"] = b'{"architectures": ["BertModel"]}'
    args = ("--data", samples, "--max-drop", "1%", "--json", *QUICK_FLAGS)
    report = cli("optimize", "hf:o/net.v2", *args).expect(0).json()
    assert report["gate"]["metric"] == "cosine"
    assert burnish.load(cli.folder / "net.v2.burnish").report == report


@pytest.mark.parametrize(
    ("name", "cause", "next_step"),
    [
        ("hf:o/absent", "the hub has no model 'o/absent'", "Check the name"),
        ("hf:o/torch", "no ONNX file was found in 'o/torch'", "burnish[hub]"),
        ("hf:o/torch/a.onnx", "no file 'a.onnx'", "Check both names"),
        ("hf:o/parts", "decoder.onnx, encoder.onnx", "hf:o/parts/decoder.onnx"),
        ("hf:o/parts@v2", "the hub has no model 'o/parts@v2'", "Check the name"),
        ("hf:resnet", "does not name a hub model", "hf:owner/name"),
        ("hf:o/a b", "not the name of a hub model", "hf:owner/name"),
    ],
)
def test_refusals(cli, hub, name, cause, next_step):
    hub.files = {
        "o/torch/config.json": b"{}",
        "o/parts/encoder.onnx": FLOAT,
        "o/parts/decoder.onnx": FLOAT,
    }
    cli.refuses("optimize", name, cause=cause, next_step=next_step)


def test_no_network(cli, hub):
    offline = {"HF_HUB_OFFLINE": "1"}
    cli.refuses("optimize", "hf:o/n", cause="cannot be reached", next_step="network", env=offline)


@pytest.mark.parametrize(
    ("architecture", "more", "metric"),
    [
        ("BertModel", {}, "cosine"),
        ("ViTForImageClassification", {}, "top1"),
        ("BertForSequenceClassification", {"id2label": {"0": "no", "1": "yes"}}, "top1"),
        ("BertForSequenceClassification", {"id2label": {"0": "score"}}, ""),
        ("BertForSequenceClassification", {"problem_type": "multi_label_classification"}, ""),
        ("DeiTForImageClassificationWithTeacher", {}, "top1"),
        ("", {"architecture": "resnet18", "num_classes": 10}, "top1"),
        ("GPT2LMHeadModel", {}, ""),
        ("BertForQuestionAnswering", {}, ""),
    ],
)
def test_default_metric(architecture, more, metric):
    assert default_metric({"architectures": [architecture], **more}) == metric


@pytest.mark.hub
def test_the_demo(cli):
    sentences = REPOSITORY / "examples" / "sentences.txt"
    args = ("--data", sentences, "--max-drop", "1%", "--time-limit", "60s", "--json")
    report = cli("optimize", "hf:Xenova/all-MiniLM-L6-v2", *args).expect(0).json()
    assert report["gate"]["metric"] == "cosine"
    assert report["samples"]["count"] == len(sentences.read_text().splitlines())
    assert report["candidates"][report["winner"]]["verified"]
    within = [row for row in report["candidates"] if row["drop"] and row["drop"]["high"] <= 0.01]
    assert any(row["runtime"] == "burnish" and (row["integer_share"] or 0) > 0.9 for row in within)

    (cli.folder / "words.txt").write_text("cat\nkitten\ntaxes\n")
    cli("run", "all-MiniLM-L6-v2.burnish", "--data", "words.txt", "-o", "out.npz").expect(0)
    vectors = np.load(cli.folder / "out.npz")["last_hidden_state"].mean(axis=1)
    cat, kitten, taxes = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert cat @ kitten > cat @ taxes + 0.2
