// The overview. Its sentences and numbers are made by plots/overview.py, and are only laid out here.

const runOf = (report, id) => report.runs.find((run) => run.run === id);
const statusTag = (run) => run.status && tag(run.status, "warn");
const picture = ({ title, notes, size: [width, height], svg: byTheme }) => h("figure", { class: "drawn" },
  Object.entries(byTheme).map(([theme, source]) => h("img", { class: `figure ${theme}`, alt: title, width, height, src: `data:image/svg+xml,${encodeURIComponent(source)}` })),
  h("figcaption", {}, h("strong", {}, title), notes.map((text) => h("p", {}, text))));

function letterOf(report, id) {
  const { colour } = report.groups.flatMap((group) => group.rows).find((row) => row.run === id);
  return h("span", { class: "letter", style: `background: ${colour}` }, runOf(report, id).letter);
}

// Returns the figures of one run, or with null those across runs.
function figures(report, run) {
  const own = report.figures.filter((figure) => figure.run === run);
  return own.length > 0 && h("div", { class: "columns" }, own.map((figure) => card(null, picture(figure))));
}

const figuresView = (report) => [
  heading("Figures"),
  note("These are the figures across runs that python -m plots also saves for a paper. A run's own figures are on its page, if the report has few runs or was written with --run."),
  figures(report, null),
];

const twoLines = (first, second) => [h("span", { class: "whole" }, first), second && h("span", { class: "under" }, second)];

function differenceCell({ points, interval, shown }, href) {
  return twoLines([href ? h("a", { href, title: "Compare the two runs task by task" }, points) : points, " ", tag(...shown)], interval);
}

// A row is a run or one of its controls. Only a control has an `arm`.
function overviewColumns(report, group) {
  const name = (row) => h("div", { class: `named ${row.arm ? "control" : ""}` },
    row.arm ? controlIcon(row.arm, row.colour) : letterOf(report, row.run),
    h("div", {}, row.arm ? row.name : h("a", { href: link("run", row.run) }, row.name), " ", statusTag(row), " ", row.finding && tag(...row.finding), row.about && h("span", { class: "under" }, row.about)));
  const difference = ({ difference, run, is_highest }) =>
    is_highest ? tag("highest", "good") : difference && differenceCell(difference, difference.rival && link("compare", difference.rival, run));
  return {
    run: { name: "Run", value: (row) => row.name.toLowerCase(), cell: name },
    score: { name: group.score_title, value: (row) => row.score, cell: (row) => row.score_text && twoLines(h("strong", {}, row.score_text), h("span", { class: "whole" }, row.interval_text)) },
    cost: { name: group.cost_title, value: (row) => row.cost, cell: (row) => row.cost_text },
    unreadable: { name: "Unreadable turns", cell: (row) => row.unreadable && h("span", { class: "whole" }, row.unreadable) },
    ...((group.rows.length > 1 || group.rows[0].controls.length > 0) && { difference: { name: "Points from the highest", cell: difference } }),
    ...(group.rows.some((row) => row.against) && { against: { name: `Difference from ${report.against}`, cell: (row) => row.against && differenceCell(row.against) } }),
  };
}

// Pointing at a run in the table or in the figure dims the other runs in the figure.
function highlightRun(event) {
  const run = event.type === "mouseover" && event.target.closest("[data-run]")?.dataset.run;
  for (const part of event.currentTarget.querySelectorAll("figure [data-run]")) part.classList.toggle("away", Boolean(run) && part.dataset.run !== run);
}

function groupCard(report, group, sortable) {
  const tableNote = h("p", { class: "under" }, group.note, " The ", h("a", { href: link("terms") }, "glossary"), " explains the terms.");
  return h("section", { class: "card group" },
    h("p", { class: "soft about" }, group.title),
    h("h2", { class: "lead" }, group.lead),
    group.details && h("p", { class: "details" }, group.details),
    h("div", { class: "standings", onmouseover: highlightRun, onmouseleave: highlightRun }, scatter(report, group), h("div", { class: "ranking" }, sortable.element, tableNote)),
    group.at_cost && h("div", { class: "at-cost" }, sectionCard(group.at_cost, "The methods at one cost")),
    group.limits.length > 0 && h("div", {}, h("h3", {}, "Limits"), h("ul", { class: "remarks" }, group.limits.map((limit) => h("li", {}, limit)))));
}

function searchCard(report, search) {
  const figure = report.figures.find(({ name }) => name === search.figure);
  return h("section", { class: "card group search" },
    h("p", { class: "soft about" }, search.title),
    h("h2", { class: "lead" }, search.lead),
    h("p", { class: "details" }, search.details, " ", runOf(report, search.test) && h("a", { href: link("run", search.test) }, "Open the test")),
    figure && picture({ ...figure, notes: figure.notes.filter((text) => !text.startsWith(search.lead)) }),
    h("details", {}, h("summary", {}, search.table.title), table(search.table.header, search.table.rows), search.table.notes.map((text) => note(text))));
}

function overview(report) {
  const withControls = (row) => [row, ...row.controls.map((control) => ({ ...control, run: row.run, colour: row.colour }))];
  const update = () => tables.forEach(({ group, columns, sortable }) => sortable.show(inOrder(group.rows, columns).flatMap(withControls)));
  const tables = report.groups.map((group) => {
    const columns = overviewColumns(report, group);
    return { group, columns, sortable: sortableTable(columns, update, (row) => ({ "data-run": row.run, class: row.arm ? "below" : null })) };
  });
  update();
  return [
    h("div", { class: "row spread" }, heading(report.runs.length > 1 ? "Which method did best?" : "How did the method do?"),
      report.runs.length > 1 && h("a", { class: "button", href: link("compare") }, "Compare two runs →")),
    report.searches.map((search) => searchCard(report, search)),
    report.groups.length > 1 && warning("These runs differ in their tasks or their metric, so they stand in separate groups. ",
      "A score in one group cannot be ranked against a score in another."),
    tables.map(({ group, sortable }) => groupCard(report, group, sortable)),
  ];
}
