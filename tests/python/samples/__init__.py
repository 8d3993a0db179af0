"""The readers of samples."""

import re

import pytest

import burnish


def warns(text):
    return pytest.warns(burnish.BurnishWarning, match=re.escape(text))
