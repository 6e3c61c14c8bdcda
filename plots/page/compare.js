// The page that compares two runs. Their paired difference comes from plots/pairs.py, and no statistic is computed here.

const pairOf = (report, one, other) => report.pairs.find(({ first, second }) => same([first, second].sort(), [one.run, other.run].sort()));

// Returns the run to compare this one with, unless the reader has chosen one: the highest that it was tested against.
function usualRival(report, run) {
  const others = report.runs.filter((other) => other !== run);
  return others.find((other) => pairOf(report, run, other)) ?? others[0] ?? run;
}

// Pairs the tasks of two runs by their content, as the test does.
function sharedTasks(runs, metric) {
  const rowsOf = runs.map((run) => new Map(run.rows.toReversed().map((row) => [row.content, row])));
  const [ours, theirs] = runs.map((run) => run.by_content[metric]);
  return Object.keys(ours).filter((content) => Object.hasOwn(theirs, content)).map((content) => {
    const sides = [ours, theirs].map(({ [content]: [score, text] }, index) => ({ ...rowsOf[index].get(content), score, text }));
    return { task: sides[0].task, sides, gap: sides[0].score - sides[1].score };
  });
}

function comparedTasks(runs, rows) {
  const [first, second] = runs.map((run) => run.letter);
  const reading = (run, side) => side.debates.map((entry) =>
    [" ", h("a", { href: debatePath(run, entry), "aria-label": `Read ${entry.name} in run ${run.letter}` }, entry.where || "read")]);
  const column = (run, index) => ({
    name: `Run ${run.letter}`,
    value: (row) => row.sides[index].score,
    cell: ({ sides }) => [sides[index].text, reading(run, sides[index])],
  });
  const better = (row) => (row.gap ? tag(row.gap > 0 ? first : second) : h("span", { class: "soft" }, "neither"));
  return {
    // The tasks on which the runs differ come first, since only those bear on the test.
    rows: rows.toSorted((one, other) => Math.abs(other.gap) - Math.abs(one.gap) || other.gap - one.gap),
    columns: {
      task: { name: "Task", value: (row) => row.task, cell: (row) => row.task },
      first: column(runs[0], 0),
      second: column(runs[1], 1),
      gap: { name: "Did better", value: (row) => row.gap, cell: better },
    },
    filters: {
      all: ["All", () => true],
      first: [`${first} did better`, (row) => row.gap > 0],
      second: [`${second} did better`, (row) => row.gap < 0],
      same: ["The same", (row) => row.gap === 0],
    },
  };
}

function pairedTest(runs, metric, pair) {
  const command = h("pre", {}, `python -m debate compare ${runs[0].run} ${runs[1].run} --metric ${metric}`);
  const unscored = runs.find((run) => !run.has_score);
  if (unscored) return warning(`Run ${unscored.letter} has no score (${unscored.status}), so the difference is not tested.`);
  if (pair?.refusal) return warning(pair.refusal);
  if (!pair) return card(null, h("p", {}, "This report has too many runs to hold a test of every pair. This command tests these two:"), command);
  const { title, header, rows, notes } = pair.test;
  return card(title, table(header, rows), h("p", { class: "sentence paired" }, notes), pair.remark && h("p", { class: "warn" }, pair.remark),
    h("h3", {}, "The same test in the terminal (add this report's --out and any flags that rescore)"), command);
}

function differingSettings(runs) {
  const [ours, theirs] = runs.map((run) => ({ ...run.setting_facts, templates: run.provenance["templates hash"].slice(0, 8) }));
  const names = Object.keys({ ...ours, ...theirs }).filter((name) => ours[name] !== theirs[name]);
  return names.length > 0 && card("Settings that differ",
    table(["Setting", ...runs.map((run) => `Run ${run.letter}`)], names.map((name) => [name, ours[name], theirs[name]])));
}

function compareView(report, one, other) {
  const top = h("div", { class: "row spread" }, heading("Compare two runs"), h("div", { class: "row" },
    runMenu(report, one, "First run", (id) => link("compare", id, other.run)), "and",
    runMenu(report, other, "Second run", (id) => link("compare", one.run, id))));
  if (one === other) return [top, warning("Choose two different runs.")];
  // A pair is tested in the order of the overview, so the page keeps that order whichever run was chosen first.
  const runs = report.runs.filter((run) => run === one || run === other);
  const metric = one.compared === other.compared ? one.compared : "exact";
  const rows = sharedTasks(runs, metric);
  const side = (run) => tile([letterOf(report, run.run), " ", run.title], run.in_brief.score, run.in_brief.of);
  const sides = h("div", { class: "tiles" }, runs.map(side));
  if (!rows.length) return [top, sides, warning("These runs share no scored task, so they cannot be compared."), differingSettings(runs)];
  return [
    top,
    sides,
    one.compared !== other.compared && warning("These runs have different metrics, so they are compared by the tasks that they solved exactly."),
    pairedTest(runs, metric, pairOf(report, one, other)),
    differingSettings(runs),
    taskList(comparedTasks(runs, rows), "A task's score is the mean over its test inputs and repeats, with ties at their expected value."),
  ];
}
