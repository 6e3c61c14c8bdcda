// The page that compares two runs. Their paired difference comes from plots/pairs.py, and no statistic is computed here.

const TIES = "A task's score is the mean over its test inputs and repeats, and a tie between answers counts at its expected value. " +
  "A debate's own page shows how the seed broke the tie.";
const solvedTag = (share) => (share === 1 ? tag("✓ solved", "good whole") : tag(share ? `${percent(share)} solved` : "✗ not solved", "whole"));
const scoreCell = (metric, score) => (metric === "exact" ? solvedTag(score) : percent(score));

const pairOf = (report, one, other) => report.pairs.find(({ first, second }) => same([first, second].sort(), [one.run, other.run].sort()));

// Returns the run to compare this one with, unless the reader has chosen one: the highest that it was tested against.
function usualRival(report, run) {
  const others = report.runs.filter((other) => other !== run);
  return others.find((other) => pairOf(report, run, other)) ?? others[0] ?? run;
}

// Pairs the tasks of two runs by their content, as the test does. Copies of one task count once, with their mean score.
function sharedTasks(runs, key) {
  const [ours, theirs] = runs.map((run) => {
    const byContent = new Map();
    for (const row of run.rows.filter((each) => each.content)) byContent.set(row.content, [...(byContent.get(row.content) ?? []), row]);
    return byContent;
  });
  const side = (copies) => ({ ...copies[0], score: copies.reduce((sum, row) => sum + row[key], 0) / copies.length });
  return [...ours.keys()].filter((content) => theirs.has(content)).map((content) => {
    const sides = [side(ours.get(content)), side(theirs.get(content))];
    return { task: sides[0].task, sides, gap: sides[0].score - sides[1].score };
  });
}

function comparedTasks(runs, metric, rows) {
  const [first, second] = runs.map((run) => run.letter);
  const column = (run, index) => ({
    name: `Run ${run.letter}`,
    value: (row) => row.sides[index].score,
    cell: ({ sides }) => [scoreCell(metric, sides[index].score), " ", h("a", { href: debatePath(run, sides[index].debates[0]), "aria-label": `Read ${sides[index].task} in run ${run.letter}` }, "read")],
  });
  const gap = (row) => h("span", { class: row.gap > 0 ? "good" : row.gap < 0 ? "bad" : "soft" }, points(row.gap));
  return {
    // The tasks on which the runs differ come first, since only those bear on the test.
    rows: rows.toSorted((one, other) => Math.abs(other.gap) - Math.abs(one.gap) || other.gap - one.gap),
    columns: {
      task: { name: "Task", value: (row) => row.task, cell: (row) => row.task },
      first: column(runs[0], 0),
      second: column(runs[1], 1),
      gap: { name: `${first} minus ${second}, in points`, value: (row) => row.gap, cell: gap },
    },
    filters: {
      all: ["All", () => true],
      first: [`${first} did better`, (row) => row.gap > 0],
      second: [`${second} did better`, (row) => row.gap < 0],
      same: ["The same", (row) => row.gap === 0],
    },
  };
}

function pairedDifference(report, runs, metric, pair, tasks) {
  const command = h("pre", {}, `python -m debate compare ${runs[0].run} ${runs[1].run} --metric ${metric}`);
  const unscored = runs.find((run) => !run.has_score);
  if (unscored) return warning(`Run ${unscored.letter} has no score (${unscored.status}), so the difference is not tested.`);
  if (pair?.refusal) return warning(`The difference is not tested, because ${pair.refusal}.`);
  if (!pair) return card(null, h("p", {}, "This report has too many runs to hold a test of every pair. This command tests these two:"), command);
  const side = (run, index) => tile([letterOf(report, run.run), " ", run.title, !run.name && ` (${run.run})`], pair.sides[index].score,
    `${metric === "exact" ? "solved" : run.score_title} on ${plural(tasks, "shared task")}, for ${pair.sides[index].spent}`);
  return [
    h("div", { class: "tiles" }, runs.map(side), tile(`${runs[0].letter} minus ${runs[1].letter}, in points`, pair.difference, pair.interval)),
    card(null, h("p", { class: "sentence paired" }, pair.sentence), pair.remark && h("p", { class: "warn" }, pair.remark), differingSettings(runs),
      h("h3", {}, "The same test in the terminal (add this report's --out and any flags that rescore)"), command),
  ];
}

function differingSettings(runs) {
  const [ours, theirs] = runs.map((run) => ({ ...run.setting_facts, templates: run.provenance["templates hash"].slice(0, 8) }));
  const names = Object.keys({ ...ours, ...theirs }).filter((name) => ours[name] !== theirs[name]);
  return names.length > 0 && [
    h("h3", {}, `Settings that differ, for ${runs[0].letter} / ${runs[1].letter}`),
    facts(Object.fromEntries(names.map((name) => [name, `${ours[name] ?? "–"} / ${theirs[name] ?? "–"}`]))),
  ];
}

function compareView(report, one, other) {
  const top = h("div", { class: "row spread" }, heading("Compare two runs"), h("div", { class: "row" },
    runMenu(report, one, "First run", (id) => link("compare", id, other.run)), "and",
    runMenu(report, other, "Second run", (id) => link("compare", one.run, id))));
  if (one === other) return [top, warning("Choose two different runs.")];
  // A pair is tested in the order of the overview, so the page keeps that order whichever run was chosen first.
  const runs = report.runs.filter((run) => run === one || run === other);
  const hasOneMetric = one.metric === other.metric;
  const [metric, rows] = [hasOneMetric ? one.metric : "exact", sharedTasks(runs, hasOneMetric ? "score" : "solved")];
  if (!rows.length) return [top, warning("These runs share no scored task, so they cannot be compared.")];
  return [
    top,
    !hasOneMetric && warning(`Run ${runs[0].letter} is scored in ${runs[0].metric} and run ${runs[1].letter} in ${runs[1].metric}, so they are compared by the tasks that they solved exactly.`),
    pairedDifference(report, runs, metric, pairOf(report, one, other), rows.length),
    taskList(comparedTasks(runs, metric, rows), TIES),
  ];
}
