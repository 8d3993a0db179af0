#include "burnish/report/page/templates.h"

namespace burnish::page {
namespace {

constexpr std::string_view kPage = R"html(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{{ source }}: Burnish report</title>
<style>{% include "style" %}</style>
</head>
<body>
<header>
<p class="brand">Burnish report</p>
<h1>{{ source }}</h1>
<p class="faint">{{ processor }} &middot; {{ job }}</p>
<p class="verdict">{{ verdict }}</p>
{% if next_step != "" %}
<p>{{ next_step }}</p>
{% endif %}
{% if tiles %}
<div class="tiles">
{% for tile in tiles %}
<div><small>{{ tile.name }}</small><b>{{ tile.value }}</b><small>{{ tile.detail }}</small></div>
{% endfor %}
</div>
{% endif %}
{% for note in notes %}
<p class="note"><b>Note</b> {{ note }}</p>
{% endfor %}
</header>
<main>
{% for section in sections %}
<section id="{{ section.id }}">
<h2>{{ section.title }}</h2>
{% for part in section.blocks %}
{% if part.type == "paragraph" %}
<p>{{ part.text }}</p>
{% else if part.type == "footnote" and part.text != "" %}
<p class="faint footnote">{{ part.text }}</p>
{% else if part.type == "plot" %}
{% include "plot" %}
{% else if part.type == "table" %}
{% include "table" %}
{% else if part.type == "facts" %}
<dl>
{% for item in part.items %}
<dt>{{ item.name }}<dd>{{ item.value }}
{% endfor %}
</dl>
{% else if part.type == "checklist" %}
<div class="checklist">
{% if part.checked %}
<div class="checked"><h3>Checked</h3><ul>
{% for item in part.checked %}
<li>{{ item }}
{% endfor %}
</ul></div>
{% endif %}
<div class="unchecked"><h3>Not checked</h3><ul>
{% for item in part.unchecked %}
<li>{{ item }}
{% endfor %}
</ul></div>
</div>
{% else if part.type == "code" %}
<pre><code>{% for line in part.lines %}
{% if line.comment %}<i>{{ line.text }}</i>{% else %}{{ line.text }}{% endif %}

{% endfor %}</code></pre>
{% endif %}
{% endfor %}
</section>
{% endfor %}
</main>
</body>
</html>
)html";

constexpr std::string_view kTable = R"html({% if part.fold != "" %}
<details><summary>{{ part.fold }}</summary>
{% endif %}
<div class="scroll"><table class="{% if part.cards %}cards{% endif %}">
<thead><tr>{% for column in part.columns %}<th class="{{ column.kind }}">{{ column.title }}{% endfor %}
</thead><tbody>
{% for row in part.rows %}
<tr class="{{ row.kind }}">{% for cell in row.cells %}
<td class="{{ cell.kind }} {% if cell.text == "-" and cell.detail == "" %}blank{% endif %}" data-title="{{ cell.title }}">{% if cell.bar != "" %}
<div class="meter"><span>{{ cell.text }}</span><div><i style="width:{{ cell.bar }}"></i></div></div>{% else %}
{{ cell.text }}{% endif %}
{% if cell.detail != "" %}<small>{{ cell.detail }}</small>{% endif %}
</td>{% endfor %}

{% endfor %}
</tbody></table></div>
{% if part.fold != "" %}
</details>
{% endif %}
)html";

constexpr std::string_view kPlot = R"html(<figure>
<svg class="plot" role="img" aria-label="{{ part.title }}. The table of candidates has the same figures.">
{% if part.budget %}
<rect class="beyond" x="{{ part.budget.at }}" width="{{ part.budget.beyond }}" height="100%"/>
{% endif %}
{% for tick in part.y_ticks %}
<line class="grid" x2="100%" y1="{{ tick.at }}" y2="{{ tick.at }}"/>
<text x="-8" y="{{ tick.at }}" dy="4" text-anchor="end">{{ tick.text }}</text>
{% endfor %}
{% for tick in part.x_ticks %}
<line class="grid" x1="{{ tick.at }}" x2="{{ tick.at }}" y2="100%"/>
<text x="{{ tick.at }}" y="100%" dy="18" text-anchor="middle">{{ tick.text }}</text>
{% endfor %}
<line class="axis" x2="100%" y1="100%" y2="100%"/>
<text class="title" x="-52" y="-24">{{ part.y_title }}</text>
<text class="title" x="100%" y="100%" dy="42" text-anchor="end">{{ part.x_title }}</text>
{% if part.lane %}
<line class="axis" x1="{{ part.lane.at }}" x2="{{ part.lane.at }}" y2="100%"/>
<text x="{{ part.lane.middle }}" y="100%" dy="18" text-anchor="middle">n/a<title>The drop was not measured.</title></text>
{% endif %}
{% if part.budget %}
<line class="budget" x1="{{ part.budget.at }}" x2="{{ part.budget.at }}" y2="100%"/>
<text class="budget" x="{{ part.budget.at }}" y="-7" dx="12" text-anchor="end">{{ part.budget.text }}</text>
{% endif %}
<g class="front">
{% for line in part.front %}
<line x1="{{ line.x1 }}" y1="{{ line.y1 }}" x2="{{ line.x2 }}" y2="{{ line.y2 }}"/>
{% endfor %}
</g>
{% for point in part.points %}
<g class="point {{ point.kind }}" id="point-{{ point.number }}"><title>{{ point.tip }}</title>
{% for line in point.intervals %}
<line x1="{{ line.x1 }}" y1="{{ line.y1 }}" x2="{{ line.x2 }}" y2="{{ line.y2 }}"/>
{% endfor %}
<circle class="halo" cx="{{ point.x }}" cy="{{ point.y }}" r="{% if point.winner %}11{% else %}8{% endif %}"/>
<circle class="dot" cx="{{ point.x }}" cy="{{ point.y }}" r="{% if point.winner %}6{% else %}4{% endif %}"/>
</g>
{% endfor %}
{% for layout in part.labels %}
<g class="labels {{ layout.kind }}">
{% for label in layout.items %}
<text class="{{ label.kind }}" x="{{ label.x }}" y="{{ label.y }}" dx="{{ label.dx }}" dy="{{ label.dy }}" text-anchor="{% if label.dx < 0 %}end{% else %}start{% endif %}">{{ label.text }}</text>
{% endfor %}
</g>
{% endfor %}
</svg>
<figcaption><span class="key winner">winner</span> <span class="key best">front: none is both {{ part.better }} and more faithful</span>
<span class="key plain">other</span> <span class="key rejected">rejected or failed</span></figcaption>
</figure>
)html";

// A notebook has its own theme, so this takes its colours and has no style sheet.
constexpr std::string_view kSummary = R"html(<div style="line-height:1.45">
<div><b>{{ source }}</b> <span style="opacity:.7">on {{ processor }} &middot; {{ job }}</span></div>
<div style="margin:.6em 0;padding:.5em .8em;border-left:3px solid #c9862b;background:#c9862b22">{{ verdict }} {{ next_step }}</div>
<div style="overflow-x:auto"><table style="border-collapse:collapse;color:inherit">
<thead><tr>{% for column in table.columns %}
<th style="padding:.25em .6em;text-align:left">{{ column.title }}</th>{% endfor %}</tr></thead><tbody>
{% for row in table.rows %}
<tr style="{% if row.kind == "winner" %}font-weight:600;background:#c9862b22{% endif %}">{% for cell in row.cells %}
<td style="padding:.25em .6em;text-align:left{% if cell.kind != "words" %};white-space:nowrap{% endif %}">{{ cell.text }}</td>{% endfor %}</tr>
{% endfor %}
</tbody></table></div>
<div style="opacity:.7;font-size:.9em">{% for item in legend %}{{ item }} {% endfor %}</div>
{% for note in notes %}
<div><b>Note:</b> {{ note }}</div>
{% endfor %}
</div>
)html";

}  // namespace

std::string_view page_template() { return kPage; }

std::string_view summary_template() { return kSummary; }

std::vector<std::pair<std::string, std::string_view>> included_templates() {
  return {{"style", style_sheet()}, {"table", kTable}, {"plot", kPlot}};
}

}  // namespace burnish::page
