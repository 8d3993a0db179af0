"""Digits with their predictions."""

from pathlib import Path

import numpy as np
from digits import Digits
from matplotlib.figure import Figure
from numpy.typing import NDArray

ROWS, COLUMNS = 4, 8


def plot(digits: Digits, answers: NDArray[np.int64], path: Path) -> None:
    """The last row shows mistakes, as far as there are any."""
    wrong = np.flatnonzero(answers != digits.labels)[:COLUMNS]
    shown = [*np.flatnonzero(answers == digits.labels)[: ROWS * COLUMNS - len(wrong)], *wrong]
    figure = Figure(figsize=(COLUMNS, 1.2 * ROWS), layout="constrained")
    for place, index in enumerate(shown, 1):
        axes = figure.add_subplot(ROWS, COLUMNS, place)
        axes.imshow(digits.images[index, ..., 0], cmap="gray_r")
        axes.set_axis_off()
        if index in wrong:
            axes.set_title(f"{answers[index]}, not {digits.labels[index]}", color="firebrick")
        else:
            axes.set_title(str(answers[index]))
    figure.savefig(path)
