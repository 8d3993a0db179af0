"""Packages that version 0.2 wrote, of tiny seeded models, and its answers with them."""

import json

import numpy as np
import pytest

import burnish
from tests.support import REPOSITORY

STORED = REPOSITORY / "tests" / "packages"
PICTURE = (np.arange(60 * 80 * 3).reshape(60, 80, 3) % 251).astype(np.uint8)
SOUND = 0.3 * np.sin(np.arange(24_000) ** 1.3 / 400)
PROMPT = np.array([[5, 17, 300, 42]])

ANSWERS = {
    "embedder": lambda package: package.encode_query("Anna met Bob in Rome").tolist(),
    "pictures": lambda package: {own["label"]: own["score"] for own in package.predict(PICTURE)},
    "low-bits": lambda package: package.generate(PROMPT, max_new_tokens=12)[0].tolist(),
    "speech": lambda package: package.transcribe(SOUND, sampling_rate=16_000),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_it_opens_whole_and_its_winner_answers_as_it_did(kind):
    """A variant that is skipped would warn, which fails the test."""
    package = burnish.load(STORED / f"format-1-{kind}")
    report = package.report
    assert report["candidates"][report["winner"]]["runtime"] == "burnish"
    expected = json.loads((STORED / "answers-0.2.json").read_text())[kind]
    assert ANSWERS[kind](package) == pytest.approx(expected, abs=1e-5)
