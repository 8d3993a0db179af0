// The page's style sheet. plot.cpp counts on the plot's height and on its least widths.

#include "burnish/report/page/templates.h"

namespace burnish::page {

std::string_view style_sheet() {
  return R"css(
:root { color-scheme: light dark; --page: #fdfcfa; --panel: #f4f1eb; --ink: #211e1a; --faint: #675f55;
  --rule: #e4dfd6; --plain: #9a9389; --accent: #a85c08; --tint: #faefdb; --front: #1b7483; --bad: #b5382e; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #151412; --panel: #201e1b; --ink: #ece8e1; --faint: #a69e92; --rule: #33302b;
    --plain: #7d766c; --accent: #efab50; --tint: #2e2415; --front: #5cbccb; --bad: #ef8377; }
}
* { box-sizing: border-box; }
body { max-width: 70rem; margin: 0 auto; padding: 2.25rem 1.5rem 4rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 Inter, system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: .1rem 0 0; font-size: 1.9rem; line-height: 1.2; letter-spacing: -.02em; }
h2 { margin: 2.75rem 0 .75rem; font-size: 1.2rem; letter-spacing: -.01em; }
h3 { margin: 0 0 .5rem; font-size: 1rem; }
p { margin: .5rem 0; }
small { display: block; color: var(--faint); font-size: .8rem; font-weight: 400; }
.faint, dt { color: var(--faint); }
.footnote { font-size: .85rem; }
.brand { margin: 0; color: var(--accent); font-size: .75rem; font-weight: 700; letter-spacing: .12em;
  text-transform: uppercase; }
.verdict { margin: 1.1rem 0 .75rem; padding: .85rem 1.1rem; border-left: 4px solid var(--accent);
  border-radius: 0 8px 8px 0; background: var(--tint); font-size: 1.07rem; }
.note b { margin-right: .3rem; color: var(--accent); }
.tiles { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: .75rem;
  margin: .75rem 0; }
.tiles div { padding: .7rem 1.1rem; border-radius: 8px; background: var(--panel); }
.tiles b { font-size: 1.7rem; line-height: 1.3; font-weight: 650; letter-spacing: -.02em; }
.tiles div:first-child b { color: var(--accent); }

figure { margin: 0; padding: 38px 6px 0 52px; }
.plot { display: block; width: 100%; height: 320px; margin-bottom: 52px; overflow: visible; }
.plot text { fill: var(--faint); font-size: 12px; }
.plot .title { font-weight: 600; }
.plot .grid { stroke: var(--rule); shape-rendering: crispEdges; }
.plot .axis { stroke: var(--plain); shape-rendering: crispEdges; }
.plot .beyond { fill: var(--bad); opacity: .06; }
.plot line.budget { stroke: var(--bad); stroke-width: 1.5; stroke-dasharray: 5 4; }
.plot text.budget { fill: var(--bad); font-weight: 600; }
.front line { stroke: var(--front); stroke-width: 1.5; stroke-linecap: square; opacity: .55; }
.point, .key { --mark: var(--plain); }
.point.rejected, .key.rejected { --mark: var(--bad); }
.point.best, .key.best { --mark: var(--front); }
.point.winner, .key.winner { --mark: var(--accent); }
.point line { stroke: var(--mark); stroke-width: 1.5; stroke-linecap: round; }
.point .dot { fill: var(--mark); stroke: var(--page); }
.point.rejected .dot { fill: var(--page); stroke: var(--mark); stroke-width: 2; }
.point .halo { fill: var(--mark); opacity: 0; }
.point.winner .halo, .point:hover .halo { opacity: .22; }
.labels { pointer-events: none; }
.labels text { stroke: var(--page); stroke-width: 3px; stroke-linejoin: round; paint-order: stroke; }
.labels .winner { fill: var(--accent); font-weight: 650; }
.labels.narrow { display: none; }
figcaption { display: flex; flex-wrap: wrap; gap: .1rem 1.25rem; margin-left: -52px; font-size: .85rem; }
.key::before { content: ""; display: inline-block; width: 6px; height: 6px; margin-right: .4rem;
  border: 2px solid var(--mark); border-radius: 50%; background: var(--mark); }
.key.rejected::before { background: none; }

.scroll { margin: .5rem 0; overflow-x: auto; }
.footnote + .scroll { margin-top: 1.25rem; }
table { width: 100%; border-collapse: collapse; font-size: .875rem; }
th, td { padding: .42rem .6rem; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: top; white-space: nowrap; }
th { border-color: var(--plain); color: var(--faint); font-size: .8rem; font-weight: 600; }
.figure, .number { text-align: right; }
.figure, .meter { font-variant-numeric: tabular-nums; }
.number { width: 2rem; color: var(--faint); }
.index { width: 6rem; }
.name, .words, .bar small { white-space: normal; overflow-wrap: anywhere; }
.name { min-width: 9rem; }
.words { min-width: 8rem; }
.bar { width: 24%; min-width: 9rem; }
.bar.before, .bar.after { width: 15.5%; }
.figure + :not(.figure) { padding-left: 1.4rem; }
tr.winner { background: var(--tint); font-weight: 600; }
.meter { display: flex; align-items: center; gap: .6rem; }
.meter span { min-width: 3.9rem; }
.meter div { flex: 1; }
.meter i { display: block; min-width: 2px; height: 8px; border-radius: 2px; background: var(--plain); }
.after .meter i { background: var(--accent); }
summary { padding: .4rem 0; color: var(--accent); font-size: .875rem; font-weight: 600; cursor: pointer; }
#samples table { max-width: 40rem; }
#samples .bar { width: auto; }

dl { display: grid; grid-template-columns: 10rem minmax(0, 1fr); gap: .3rem 1rem; font-size: .875rem; }
dd { margin: 0; }
.checklist { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: .75rem; }
.checklist > div { padding: 1rem 1.1rem .6rem; border-radius: 8px; background: var(--panel); }
.checklist ul { margin: 0; padding-left: 1.3rem; font-size: .875rem; }
.checklist li { margin-bottom: .45rem; }
.checked li::marker { content: "\2713\a0\a0"; color: var(--front); font-weight: 700; }
.unchecked li::marker { content: "\2013\a0\a0"; color: var(--bad); font-weight: 700; }
pre { padding: 1rem 1.1rem; border-radius: 8px; background: var(--panel); overflow-x: auto; }
code { font: .83rem/1.55 ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
code i { color: var(--faint); font-style: normal; }

@media (max-width: 780px) {
  .labels.wide { display: none; }
  .labels.narrow { display: inline; }
}
@media screen and (max-width: 780px) {
  body { padding: 1.5rem 1rem 3rem; }
  h1 { font-size: 1.45rem; }
  .verdict { font-size: 1rem; }
  .tiles { grid-auto-flow: row; grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .tiles div { padding: .6rem .8rem; }
  .checklist { grid-auto-flow: row; }
  dl { grid-template-columns: 5.5rem minmax(0, 1fr); }
  .cards, .cards tbody { display: block; }
  .cards thead { display: none; }
  .cards tr { display: flex; flex-wrap: wrap; gap: .25rem 1.1rem; padding: .6rem .5rem;
    border-bottom: 1px solid var(--rule); }
  table.cards td { width: auto; min-width: 0; padding: 0; border: 0; text-align: left; }
  .cards td:not(.name, .number)::before { content: attr(data-title); display: block;
    color: var(--faint); font-size: .72rem; font-weight: 400; }
  .cards td:empty, .cards td.blank { display: none; }
  .cards .name { flex: 1 0 100%; font-weight: 600; }
  .cards .number { flex: 0 0 1.2rem; margin-right: -.8rem; }
  .cards .number + .name { flex-basis: calc(100% - 1.6rem); }
  .cards .bar { flex: 1 0 44%; }
  #latency .bar, #footprint .bar { flex-basis: 100%; }
}
@media print {
  :root { --page: #fff; font-size: 12px; print-color-adjust: exact; }
  body { max-width: none; padding: 0; font-size: 1rem; }
  .bar small { font-size: .7rem; }
  th, td, .figure + :not(.figure) { padding: .2rem .3rem; }
  .name, .words, .bar { min-width: 4.5rem; }
  .meter span { min-width: 3.6rem; }
  h2, summary { break-after: avoid; }
  figure, tr, pre, .checklist { break-inside: avoid; }
  details::details-content { content-visibility: visible; }
  pre { white-space: pre-wrap; }
  .scroll { overflow: visible; }
}
)css";
}

}  // namespace burnish::page
