"""The page of the answers that changed most. It shows the user's samples."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
from PIL import ImageDraw

from burnish._readers.folders import IMAGE_SUFFIXES
from burnish._readers.pixels import load_image
from burnish._tasks.task import Change, Piece, alignment

_SHOWN = 25
_PICTURE_SIDE = 400
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>What changed in {{ source }}</title>
<style>
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; color: #222 }
  table { border-collapse: collapse; table-layout: fixed; width: 100% }
  th, td { text-align: left; vertical-align: top; padding: .4rem .6rem; overflow-wrap: anywhere }
  tbody th { border-top: 1px solid #bbb; font-weight: 600; white-space: pre-line }
  img, .line { display: block; max-width: 100%; margin-bottom: .3rem }
  small { color: #666 }
</style>
<h1>What changed in {{ source }}</h1>
<p>The answers of '{{ winner }}' differ from the source's
for {{ changed }} of {{ compared }} inputs.
{% if rows %}These changed most, and the differences are marked.{% endif %}
This page holds your data, and the package does not.</p>
{% if rows %}<table>
<thead><tr><th>The source<th>The winner</thead>
{% for subject, sides in rows %}<tbody>
<tr><th colspan="2">{{ subject | truncate(1500) }}
<tr>{% for picture, pieces in sides %}<td>
{% if picture %}<img alt="" src="data:image/jpeg;base64,{{ picture }}">{% endif %}
{% for piece, differs in pieces %}<span{% if piece.detail %} class="line"{% endif %}>
{%- if differs %}<mark>{% endif %}{{ piece.text | truncate(300) }}{% if differs %}</mark>{% endif %}
<small>{{ piece.detail }}</small></span>
{% else %}<small>nothing</small>{% endfor %}{% endfor %}
</tbody>{% endfor %}
</table>{% endif %}
</html>
"""


def _picture(subject: str | Path, pieces: Sequence[Piece]) -> str:
    if not isinstance(subject, Path) or subject.suffix.lower() not in IMAGE_SUFFIXES:
        return ""
    picture = load_image(subject, 3)
    width = picture.width
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    pen = ImageDraw.Draw(picture)
    for piece in pieces:
        if piece.box:
            corners = [corner * picture.width / width for corner in piece.box]
            pen.rectangle(corners, outline="yellow", width=2)
    picture.save(file := io.BytesIO(), "JPEG")
    return base64.b64encode(file.getvalue()).decode()


def _sides(change: Change) -> list[tuple[str, list[tuple[Piece, bool]]]]:
    both = (change.before, change.after)
    blocks = alignment(*both).get_matching_blocks()
    sides = []
    for side, pieces in enumerate(both):
        same = {block[side] + step for block in blocks for step in range(block.size)}
        marked = [(piece, at not in same) for at, piece in enumerate(pieces)]
        sides.append((_picture(change.subject, pieces), marked))
    return sides


def page_of(changes: Sequence[Change], source: str, winner: str) -> str:
    changed = sorted((own for own in changes if own.size > 0), key=lambda own: -own.size)
    rows = [(str(own.subject), _sides(own)) for own in changed[:_SHOWN]]
    template = jinja2.Environment(autoescape=True).from_string(_PAGE)
    page = template.render(
        source=source, winner=winner, changed=len(changed), compared=len(changes), rows=rows
    )
    return page.encode(errors="replace").decode()
