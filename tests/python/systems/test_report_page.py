"""A package's page in a browser, the code on it, and the summary for notebooks."""

import copy
import html
import itertools
import json
import os
import re
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper
from playwright.sync_api import sync_playwright

import burnish
from burnish import _core
from tests.support import REPOSITORY, assert_close, features, make_model, normal, value

HOSTILE = "</title></svg></pre><img src=x onerror=alert(1)>{{ job }}\"'''\\&amp;"
SECTIONS = [
    "plot",
    "candidates",
    "layers",
    "latency",
    "footprint",
    "samples",
    "checks",
    "machine",
    "snippet",
]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        reason = "Chromium is absent; `make browser` installs it"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=offline)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens markup as a file. The test fails if that asks for anything else, or logs anything."""
    page, events = browser.new_page(), []
    file = tmp_path / "page.html"
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))

    def open_page(markup, width=1200):
        file.write_text(markup, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert set(events) == {file.as_uri()}


def page_of(report, model_file="files/model.onnx"):
    return _core.html_page(json.dumps(report), model_file)


def estimate(middle):
    return {"value": middle, "low": 0.9 * middle, "high": 1.1 * middle}


def crowded(saved, name):
    """A made-up report: 40 candidates, drops up to 50 budgets, and `name` everywhere."""
    report = burnish.load(saved).report
    original = report["candidates"][0] | {"milliseconds": 10, "outcome": "lost"}
    speedups = np.random.default_rng(0).uniform(0.5, 4, 39)
    report["candidates"] = [original] + [
        copy.deepcopy(original)
        | {"name": name, "reason": name, "lossless": False, "milliseconds": 10 / speedup}
        | {"speedup": estimate(speedup), "drop": estimate(drop)}
        | {"outcome": "rejected" if drop > 0.009 else "lost"}
        for speedup, drop in zip(speedups, np.geomspace(0.001, 0.5, 39), strict=True)
    ]
    changed = [{"sample": 17, "change": 0.25, "other_answer": True}]
    report["candidates"][9] |= {
        "outcome": "winner",
        "float_layers": [name],
        "most_changed": changed,
    }
    report |= {"source": name, "verdict": name, "notes": [name], "winner": 9, "shipped": [9, 0]}
    report["gate"] |= {"max_drop": 0.01, "metric": "top1", "metric_detail": name}
    report["inputs"][0]["name"] = name
    report["samples"]["shapes"] = {name: [1, 16]}

    cost = {
        "kernel": name,
        "multiplications": 9,
        "left_bits": 8,
        "right_bits": 8,
        "weight_bytes": 9,
    }
    side = {"milliseconds": 5, "multiplications": 9, "ceiling_milliseconds": 1, "ceilings": {}}
    report["profile"] = {
        "before": side | {"candidate": 0},
        "after": side | {"candidate": 9},
        "layers": [
            {"name": f"{index} {name}", "op": name, "change": name}
            | {"before": cost | {"milliseconds": index}, "after": cost | {"milliseconds": 0.1}}
            for index in range(200)
        ],
    }
    batch = {"batch": 4, "calls": 20, "p50": 2, "p90": 3, "p99": None, "samples_per_second": 2000}
    report["serving"] = [
        {"candidate": index, "load_seconds": 0.25, "peak_bytes": 7_000_000, "batches": [batch]}
        for index in (0, 9)
    ]
    return report


def boxes(page, selector):
    script = (
        "all => all.map(e => e.getBoundingClientRect().toJSON()).filter(b => b.width + b.height)"
    )
    return page.locator(selector).evaluate_all(script)


def overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    return min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]))


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def test_a_packages_page(visit, saved):
    report = burnish.load(saved).report
    page = visit((saved / "report.html").read_text(encoding="utf-8"), width=380)
    assert page.inner_text(".verdict") == report["verdict"]
    assert page.locator("section").evaluate_all("all => all.map(e => e.id)") == SECTIONS
    assert page.locator("#candidates tbody tr").count() == len(report["candidates"])
    timed = [row for row in report["candidates"] if row["milliseconds"]]
    assert page.locator(".point").count() == len(timed)
    assert overflow(page) == 0


def test_dark_is_for_screens(visit, saved):
    page = visit((saved / "report.html").read_text(encoding="utf-8"))

    def is_dark(**media):
        page.emulate_media(**media)
        colours = page.evaluate(
            "(s => [s.backgroundColor, s.color])(getComputedStyle(document.body))"
        )
        paper, ink = (int(re.search(r"\d+", colour)[0]) for colour in colours)
        assert abs(paper - ink) > 150
        return paper < ink

    assert not is_dark(color_scheme="light")
    assert is_dark(color_scheme="dark")
    assert not is_dark(color_scheme="dark", media="print")


@pytest.mark.parametrize("width", [380, 800, 1200])
def test_a_crowded_plot_stays_legible(visit, saved, width):
    page = visit(page_of(crowded(saved, "int8 static")), width)
    (plot,), (budget,) = boxes(page, ".plot"), boxes(page, "line.budget")
    dots = boxes(page, ".dot")
    assert len(dots) == 40
    assert all(overlap(dot, plot) > 4 for dot in dots)
    assert budget["x"] > plot["x"] + plot["width"] / 2
    assert boxes(page, ".winner .dot")[0]["right"] < budget["x"]
    assert boxes(page, "#point-40 .dot")[0]["left"] > budget["x"]
    texts = boxes(page, ".plot text")
    assert len(boxes(page, ".labels text")) > 20
    # A text's box is a little taller than its letters.
    assert all(overlap(a, b) < 3 for a, b in itertools.combinations(texts, 2))
    assert all(text["left"] >= 0 and text["right"] <= width for text in texts)


def test_points_lie_where_the_axes_say(visit, saved):
    report = crowded(saved, "int8")
    report["candidates"][9] |= {"milliseconds": 5, "speedup": estimate(2), "drop": estimate(0.005)}
    page = visit(page_of(report))
    dot = page.locator(".winner .dot")
    for text, along in (("5 ms", "y"), ("0.5%", "x")):
        tick = page.locator(".plot > text").get_by_text(text, exact=True)
        assert dot.get_attribute(f"c{along}") == tick.get_attribute(along)
    time, drop = boxes(page, ".point.winner line")
    (budget,), (zero,) = boxes(page, "line.budget"), boxes(page, "#point-1 .dot")
    assert drop["width"] == pytest.approx(0.1 * (budget["x"] - zero["x"]), abs=3)
    assert time["height"] > 10


def test_measurements_reach_their_tables(visit, saved):
    page = visit(page_of(crowded(saved, "int8")))

    def first_row(selector):
        return " ".join(page.locator(f"{selector} tbody tr").first.inner_text().split())

    assert page.locator("#layers tbody tr:visible").nth(2).inner_text().startswith("199 int8")
    page.click("#layers summary")
    assert page.locator("#layers details tbody tr:visible").count() == 200
    assert first_row("#latency").endswith("4 2.00 ms 3.00 ms - 20 2.00 k")
    assert first_row("#footprint").endswith("250 ms 7.00 MB")
    assert first_row("#samples") == "17 25.0% changes"


@pytest.mark.parametrize("width", [380, 1200])
def test_names_stay_text(visit, saved, width):
    name = HOSTILE + "W" * 200
    page = visit(page_of(crowded(saved, name)), width)
    assert page.locator("img").count() == 0
    assert page.inner_text("h1") == page.inner_text("#candidates .winner .name") == name
    assert name in page.text_content(".point.winner title")
    assert json.dumps(name) in page.inner_text("pre")
    assert overflow(page) == 0


@pytest.mark.parametrize("name", ["format-1", "format-1-module"])
def test_a_report_from_before_the_measurements(visit, name):
    manifest = REPOSITORY / "tests" / "packages" / name / "manifest.json"
    page = visit(page_of(json.loads(manifest.read_text(encoding="utf-8"))["report"]), width=380)
    assert "Not measured" in page.inner_text("#layers")
    assert overflow(page) == 0


def test_a_notebooks_summary_leaves_the_notebook_alone(visit, saved):
    package = burnish.load(saved)
    cell = "<h1>A</h1><table id=own><tr><td>B</table>"
    styles = """all => all.map(e => getComputedStyle(e))
        .map(s => [s.color, s.backgroundColor, s.font, s.padding, s.border])"""
    before = visit(cell).locator("body, h1, #own td").evaluate_all(styles)
    page = visit(
        package._repr_html_() + _core.html_summary(json.dumps(crowded(saved, HOSTILE))) + cell
    )
    assert page.locator("body, body > h1, #own td").evaluate_all(styles) == before
    assert page.locator("style, img").count() == 0
    assert package.report["verdict"] in page.inner_text("body")
    assert HOSTILE in page.inner_text("body")


# The second input is a scalar, and nothing reads the third.
NAME, AXIS = HOSTILE + "\n\u202e\U0001f600", 'rows"\n'
WEIGHTS = normal(16, 4)
ARRAYS = {NAME: features(8), "scale": np.full(8, 2, np.float32), "idle": np.ones((8, 2), np.int64)}


@pytest.fixture(scope="module", params=["onnxruntime", "openvino"])
def shipped(request, tmp_path_factory):
    nodes = [
        helper.make_node("MatMul", [NAME, "w"], ["product"]),
        helper.make_node("Mul", ["product", "scale"], ["y"]),
    ]
    inputs = [
        value(NAME, [AXIS, 16]),
        value("scale", []),
        value("idle", [AXIS, 2], TensorProto.INT64),
    ]
    model = make_model(nodes, inputs, [value("y", [AXIS, 4])], {"w": WEIGHTS})
    package = burnish.optimize(model, ARRAYS, runtimes=request.param, threads=1)
    folder = tmp_path_factory.mktemp("shipped") / "net.burnish"
    package.save(folder)
    return request.param, folder


def run_snippet(markup):
    """Runs the page's code, then its last line again on real inputs. Returns its variables."""
    code = html.unescape(re.sub("<.*?>", "", re.search("<pre>(.*)</pre>", markup, re.DOTALL)[1]))
    names = {}
    exec(code, names)
    assert list(names["inputs"]) == list(ARRAYS)
    names["inputs"] |= {NAME: ARRAYS[NAME][:1], "scale": np.array(2, np.float32)}
    exec(code.splitlines()[-1], names)
    assert_close(names["outputs"][0], 2 * ARRAYS[NAME][:1] @ WEIGHTS)
    return names


def test_the_snippet_runs(shipped, monkeypatch):
    runtime, folder = shipped
    monkeypatch.chdir(folder)
    names = run_snippet((folder / "report.html").read_text(encoding="utf-8"))
    assert ("session" if runtime == "onnxruntime" else "compiled") in names


def test_the_snippet_applies_the_settings(shipped, monkeypatch):
    runtime, folder = shipped
    monkeypatch.chdir(folder)
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    report, file = manifest["report"], manifest["components"][0]["variants"][0]["files"][0]
    settings = report["candidates"][report["winner"]]["settings"]
    settings |= {"fixed_shapes": report["samples"]["shapes"], "precision": "f32", "optimize": False}
    names = run_snippet(page_of(report, file))
    if runtime == "onnxruntime":
        options = names["session"].get_session_options()
        assert options.intra_op_num_threads == 1
        assert options.graph_optimization_level.name == "ORT_DISABLE_ALL"
        assert names["session"].get_inputs()[0].shape == [1, 16]
    else:
        setting = names["compiled"].get_property
        assert setting("INFERENCE_NUM_THREADS") == 1
        assert setting("INFERENCE_PRECISION_HINT").get_type_name() == "f32"
        assert setting("DYNAMIC_QUANTIZATION_GROUP_SIZE") == 0
        assert list(names["compiled"].input(0).shape) == [1, 16]
