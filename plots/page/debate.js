// A debate's page. Its words come from plots/debates.py, which names each text and grid by its number.
// A scene is { debate, arm, test }: one arm of a debate, seen on one of its test inputs.

const captioned = (caption, ...content) => h("figure", {}, h("figcaption", {}, caption), content);

// Shows an input and its output. `choices` are the grids to compare, and begin with the output if there is one.
function gridPair(debate, caption, input, output, size, choices) {
  const draw = (grid, choice) => enlargeable(drawGrid(debate.grids[grid], size), debate, choices, choice);
  const sides = output === null ? [draw(input, 0), "?"] : [draw(input, 1), draw(output, 0)];
  return captioned(caption, h("div", { class: "pair" }, sides[0], h("span", { class: "soft" }, "→"), sides[1]));
}

function puzzleCard(debate) {
  const { examples, tests } = debate;
  const shown = [...examples.flatMap(([, ...pair]) => pair), ...tests.flatMap(({ input, solution }) => [input, solution])];
  const size = cellSize(shown.map((grid) => debate.grids[grid]), 130);
  return card("Puzzle", h("div", { class: "pairs" },
    examples.map(([caption, input, output]) => gridPair(debate, caption, input, output, size, [["Output", output], ["Input", input]])),
    tests.map(({ caption, input, solution, choices }) => gridPair(debate, h("strong", {}, caption), input, solution, size, choices))));
}

// Finds the debates before and after this one, in the list of tasks as it is filtered and sorted.
function neighbours(run, entry) {
  const shown = debatesOf(listed(tasksOf(run)));
  const entries = shown.includes(entry) ? shown : debatesOf(run.task_list.rows);
  const index = entries.indexOf(entry);
  return { before: entries[index - 1], after: entries[index + 1], place: `${index + 1} of ${entries.length}` };
}

// Returns a menu that leads to the debates of other runs on the same task, which may have another id there.
function otherRuns(report, run, entry) {
  const { content } = run.rows.find((row) => row.task === entry.task);
  const choices = report.runs.flatMap((other) => {
    const debates = (other !== run && content && other.rows.find((row) => row.content === content)?.debates) || [];
    const same = debates.find(({ test }) => test === entry.test) ?? debates[0];
    return same ? [h("option", { value: debatePath(other, same) }, `${other.letter} · ${other.title}`)] : [];
  });
  return choices.length > 0 && h("select", { "aria-label": "This task in another run", onchange: (event) => (location.hash = event.target.value) },
    h("option", {}, "This task in another run"), choices);
}

function missingDebate({ folder }, title) {
  const remedy = folder ? `Keep the folder ${folder} beside this file, and reload the page if the report was written again.` : "This file is damaged, so write the report again.";
  return [heading(title), warning(`This transcript could not be loaded. ${remedy}`)];
}

async function debateView(report, run, entry) {
  const debate = await unpackDebate(report.parts, entry.place);
  if (!debate) return missingDebate(report.parts, entry.name);
  const { before, after, place } = neighbours(run, entry);
  const step = (other, key, text) => other && h("a", { class: "button", "data-control": key, href: debateLink(run, other) }, text);
  const cards = (arm) => debate.tests.map((_, test) => armCard({ debate, arm, test }));
  const [method, ...controls] = debate.arms;
  const opening = { debate, arm: method, test: 0 };
  return [
    h("div", { class: "row spread" },
      h("div", {}, heading(entry.name), note(run.title, " ", tags(entry.tags))),
      h("div", { class: "row" }, otherRuns(report, run, entry), h("span", { class: "soft" }, place), step(before, "ArrowLeft", "← Previous"), step(after, "ArrowRight", "Next →"))),
    debate.warnings.map((text) => warning(text)),
    puzzleCard(debate),
    cards(method),
    programsTable(opening),
    controls.map(cards),
    card("The argument graph", argumentGraph(opening)),
  ];
}

const isMethod = ({ debate, arm }) => arm === debate.arms[0];

function armCard(scene) {
  const { debate, arm, test } = scene;
  const outcome = arm.outcomes[test];
  const wave = ([title, turns]) => h("li", { class: `wave ${turns.length > 1 ? "together" : ""}` },
    h("h3", {}, title), h("div", { class: "panel" }, turns.map((position) => turnCard(scene, arm.turns[position]))));
  const side = h("div", { class: "side" },
    h("h3", {}, outcome.heading), outcome.sentences.map((sentence) => h("p", {}, sentence)), outcome.figures.map((figure) => answerFigure(scene, figure)));
  return card(outcome.title,
    h("div", { class: `arm ${isMethod(scene) ? "" : "control"}` }, h("ol", { class: "waves" }, arm.waves.map(wave)), side),
    outcome.hearings.map((hearing) => hearingSection(scene, hearing)),
    isMethod(scene) && test === 0 && note(debate.how_to_read));
}

function answerGrid(scene, answer) {
  const { grids, tests } = scene.debate;
  const [grid, solution, before] = [grids[answer.grid], grids[answer.solution], grids[answer.before]];
  const span = isMethod(scene) ? 180 : 130;
  const usual = cellSize([solution ?? grids[tests[scene.test].input]], span);
  return drawGrid(grid, grid && Math.min(usual, cellSize([grid], span + 30)), { solution, before });
}

// Shows a grid outside any turn's card. A click enlarges it.
function answerFigure(scene, figure) {
  const { debate, test } = scene;
  const drawn = answerGrid(scene, figure);
  return captioned(figure.caption, figure.choice === null ? drawn : enlargeable(drawn, debate, debate.tests[test].choices, figure.choice),
    h("p", {}, tags(figure.tags)), figure.backing && h("p", { class: "backers" }, figure.backing));
}

function turnCard(scene, turn) {
  const answer = turn.answers[scene.test];
  return h("button", { class: ["turn", ...turn.kinds].join(" "), onclick: () => openTurn(scene, turn) },
    h("span", { class: "name" }, turn.title),
    turn.words ? h("span", { class: "words" }, turn.words) : answerGrid(scene, answer),
    answer.crash && h("span", { class: "error" }, answer.crash),
    h("span", {}, tags(answer.tags)));
}

const candidates = (scene, hearing) => h("div", { class: "pairs" }, hearing.candidates.map((figure) => answerFigure(scene, figure)));

function hearingSection(scene, hearing) {
  const [outcome, tone] = hearing.outcome;
  return h("section", { class: "hearing" },
    h("div", { class: "row" }, h("strong", { class: tone }, outcome),
      hearing.calls.length > 0 && h("button", { onclick: () => openHearing(scene, hearing) }, hearing.button)),
    candidates(scene, hearing));
}

const turnLink = (scene, turn, text = turn.name) => h("button", { class: "link", onclick: () => openTurn(scene, turn) }, text);

function programsTable(scene) {
  const authors = scene.arm.turns.filter((turn) => turn.program?.trials.length && !turn.kinds.includes("kept"));
  const rows = authors.map((turn) => [turnLink(scene, turn), ...tags(turn.program.trials.map((trial) => trial.tag))]);
  return rows.length > 0 && card("Programs on the training pairs", table(["Program of", ...scene.debate.examples.map(([caption]) => caption)], rows));
}
