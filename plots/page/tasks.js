const FILTERS = {
  All: () => true,
  Solved: (row) => row.solved,
  "Helped by debate": (row) => row.change > 0,
  "Hurt by debate": (row) => row.change < 0,
  "Right answer outvoted": (row) => row.outvoted,
  Unreadable: (row) => row.unreadable > 0,
};
const COLUMNS = { task: "Task", first: "Round 1", last: "Final", change: "Change", copy: "copy_input", unreadable: "Unreadable turns", solved: "Verdict" };
const PAGE_ROWS = 200;
// Kept between views, so that the arrow keys walk the list as it was filtered and sorted.
const listing = { filter: "All", search: "", column: "task", direction: 1 };

function listed(run) {
  const { filter, search, column, direction } = listing;
  const value = (row) => row[column] ?? -Infinity;
  return run.rows
    .filter((row) => FILTERS[filter](row) && row.task.toLowerCase().includes(search.toLowerCase()))
    .sort((one, other) => direction * ((value(one) > value(other)) - (value(one) < value(other))));
}

const debateLink = (run, row) => link("debate", run.run, row.task, row.test, row.seed);
const debateName = (run, row) => `${row.task}${row.several ? `, test ${row.test}` : ""}${run.settings.repeats > 1 ? `, seed ${row.seed}` : ""}`;
const outcome = (row) => [
  !row.complete && tag("incomplete", "warn"),
  row.solved !== undefined && (row.solved ? tag("✓ solved", "good") : tag("✗ not solved")),
  row.outvoted && tag("right answer outvoted", "warn"),
];

function tasksView(report, run) {
  const [buttons, results] = [h("div", { class: "row" }), h("div", {})];
  const update = (changes, shown = PAGE_ROWS) => {
    Object.assign(listing, changes);
    const rows = listed(run);
    buttons.replaceChildren(...Object.entries(FILTERS).map(([name, passes]) =>
      h("button", { "aria-pressed": name === listing.filter, onclick: () => update({ filter: name }) }, `${name} · ${run.rows.filter(passes).length}`)));
    const headers = Object.entries(COLUMNS).map(([column, name]) => {
      const active = column === listing.column;
      return h("button", { onclick: () => update({ column, direction: active ? -listing.direction : -1 }) }, name, active && (listing.direction > 0 ? " ▲" : " ▼"));
    });
    const change = (row) => row.change ? h("span", { class: row.change > 0 ? "good" : "bad" }, `${row.change > 0 ? "+" : ""}${fixed(row.change)}`) : fixed(row.change);
    results.replaceChildren(...present([
      table(headers, rows.slice(0, shown).map((row) => [
        h("a", { href: debateLink(run, row) }, debateName(run, row)), fixed(row.first), fixed(row.last), change(row), fixed(row.copy), row.unreadable, outcome(row),
      ])),
      !rows.length && note("No debate passes this filter."),
      rows.length > shown && h("p", {}, h("button", { onclick: () => update({}, shown * 4) }, `Show more of ${whole(rows.length)}`)),
    ]));
  };
  update({});
  const search = h("input", { type: "search", placeholder: "Find a task", "aria-label": "Find a task", value: listing.search, oninput: (event) => update({ search: event.target.value }) });
  return [
    runHeading(report, run, "tasks"),
    h("div", { class: "row spread" }, buttons, search),
    card(null, results, note(`Scores are the agents' mean ${run.metric}. Debate helped or hurt where it rose or fell after round 1.`)),
  ];
}
