"""Burnish's speed beside its fastest rival's, as a bar chart in SVG."""

from html import escape

from benchmarks.page.results import Results
from benchmarks.page.tables import in_order, processor_of, two_digits

_WIDTH, _LABELS, _LONGEST_BAR = 860, 330, 420
_TOP, _ROW, _BAR = 58, 40, 14
_OURS, _THEIRS, _INK, _FAINT = "#b4530a", "#a8a8a8", "#1f1f1f", "#5f5f5f"


def _text(x: float, y: float, text: str, colour: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" fill="{colour}"{more}>{escape(text)}</text>'


def _bar(y: int, length: float, colour: str, label: str, ink: str) -> str:
    bar = f'<rect x="{_LABELS}" y="{y}" width="{length:.0f}" height="{_BAR}" fill="{colour}"/>'
    return bar + _text(_LABELS + length + 6, y + _BAR - 3, label, ink)


def chart_of(results: Results) -> str:
    """It leaves out the cases whose rival is the source itself."""
    cases = [own for own in in_order(results) if own["rival_loss"] is not None]
    unit = _LONGEST_BAR / max([1, *(own["lead"]["value"] for own in cases)])
    height = _TOP + _ROW * len(cases)
    title = "Speed over the fastest rival"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img"'
        f' font-family="sans-serif" font-size="12"><title>{title}</title>',
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(12, 24, title, _INK, ' font-size="16" font-weight="bold"'),
        _text(12, 42, f"{processor_of(results)}. Longer is faster.", _FAINT),
    ]
    for number, case in enumerate(cases):
        y, lead, right = _TOP + number * _ROW, case["lead"]["value"], ' text-anchor="end"'
        parts += [
            _text(_LABELS - 10, y + 11, case["model"], _INK, right),
            _text(_LABELS - 10, y + 26, case["call"], _FAINT, right),
            _bar(y, unit * lead, _OURS, f"Burnish, {two_digits(lead)}x", _INK),
            _bar(y + _BAR + 1, unit, _THEIRS, case["rival"], _FAINT),
        ]
    return "\n".join([*parts, "</svg>\n"])
