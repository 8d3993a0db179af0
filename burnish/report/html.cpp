// A report for the browser.

#include <inja/inja.hpp>

#include "burnish/report/report.h"
#include "burnish/report/view.h"

namespace burnish {
namespace {

constexpr std::string_view kPage = R"html(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{{ source }}: Burnish report</title>
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1f2328; --faint: #59636e;
        --rule: #d8dee4; --winner: #fbf1dc; --accent: #a8681a; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171a; --ink: #e6e9ec; --faint: #9ba5af;
          --rule: #343a41; --winner: #332a18; --accent: #e0a44f; }
}
body { max-width: 76rem; margin: 2.5rem auto; padding: 0 1.25rem; background: var(--page);
       color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 1.6rem; }
h2 { margin-top: 2rem; font-size: 1.1rem; }
.faint, th, dt { color: var(--faint); }
.verdict { padding: .75rem 1rem; border-left: 4px solid var(--accent); background: var(--winner); }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem .6rem; border-bottom: 1px solid var(--rule); text-align: left;
         vertical-align: top; white-space: nowrap; }
.figure { text-align: right; }
.reason { min-width: 12rem; white-space: normal; }
.winner { background: var(--winner); font-weight: 600; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .3rem 1.5rem; }
dd { margin: 0; }
</style>
</head>
<body>
<h1>{{ source }}</h1>
<p class="faint">{{ processor }}<br>{{ job }}</p>
<p class="verdict">{{ verdict }}</p>
{% if next_step != "" %}
<p>{{ next_step }}</p>
{% endif %}
<h2>Candidates</h2>
<div class="scroll"><table>
<tr><th>{{ header.name }}<th>{{ header.runtime }}<th class="figure">{{ header.time }}
<th>{{ header.speedup }}<th>{{ header.drop }}<th class="figure">{{ header.size }}
<th class="reason">{{ header.reason }}
{% for row in rows %}
<tr class="{% if row.winner %}winner{% endif %}"><td>{{ row.name }}<td>{{ row.runtime }}
<td class="figure">{{ row.time }}<td>{{ row.speedup }}<td>{{ row.drop }}
<td class="figure">{{ row.size }}<td class="reason">{{ row.reason }}
{% endfor %}
</table></div>
<p class="faint">{% for item in legend %}{{ item }} {% endfor %}</p>
{% if length(notes) > 0 %}
<h2>Notes</h2>
<ul>
{% for note in notes %}
<li>{{ note }}
{% endfor %}
</ul>
{% endif %}
<h2>Details</h2>
<dl>
{% for detail in details %}
<dt>{{ detail.0 }}<dd>{{ detail.1 }}
{% endfor %}
</dl>
</body>
</html>
)html";

inja::json row_data(const ReportRow& row) {
  return {{"winner", row.winner}, {"name", row.name},       {"runtime", row.runtime},
          {"time", row.time},     {"speedup", row.speedup}, {"drop", row.drop},
          {"size", row.size},     {"reason", row.reason}};
}

}  // namespace

std::string report_html(const Json& report) {
  const ReportView view = view_of(report);
  inja::json data = {
      {"source", view.source},           {"processor", view.processor}, {"job", view.job},
      {"header", row_data(view.header)}, {"legend", view.legend},       {"notes", view.notes},
      {"verdict", view.verdict},         {"next_step", view.next_step}, {"details", view.details}};
  for (const ReportRow& row : view.rows) data["rows"].push_back(row_data(row));

  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  return environment.render(kPage, data);
}

}  // namespace burnish
