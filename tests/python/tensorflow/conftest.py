import sys

import pytest


@pytest.fixture(autouse=True)
def without_torch() -> None:
    assert "torch" not in sys.modules, "TensorFlow crashes beside PyTorch; run this folder alone"
