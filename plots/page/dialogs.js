// Each dialog has an entry of its own in the history, so that Back closes it, or returns to the one that opened it.

const dialog = document.querySelector("dialog");
const openedDialogs = new Map();
const dialogDepth = () => history.state?.depth ?? 0;

function openDialog(title, ...content) {
  const earlier = openedDialogs.get(history.state?.dialog);
  if (earlier) Object.assign(earlier, { scroll: dialog.lastChild.scrollTop, focus: document.activeElement });
  const buttons = h("div", { class: "buttons" },
    earlier && h("button", { onclick: () => history.back() }, "← Back"), h("button", { onclick: () => dialog.close() }, "Close"));
  const [key, body] = [newKey(), h("div", { class: "body", tabindex: 0 }, content)];
  openedDialogs.set(key, { parts: [h("div", { class: "row spread head" }, h("h1", { id: "dialog-title" }, title), buttons), body], scroll: 0, focus: body });
  history.pushState({ ...history.state, dialog: key, depth: dialogDepth() + 1 }, "");
  showDialogOfEntry();
}

function showDialogOfEntry() {
  const shown = openedDialogs.get(history.state?.dialog);
  if (!shown) return dialog.open ? dialog.close() : leaveDialogEntries();
  dialog.replaceChildren(...shown.parts);
  if (!dialog.open) dialog.showModal();
  dialog.lastChild.scrollTop = shown.scroll;
  shown.focus.focus({ preventScroll: true });
}

// Steps back over the entries of dialogs that are closed, or that a reload has lost.
function leaveDialogEntries() {
  if (!dialog.open && dialogDepth() > 0) history.go(-dialogDepth());
}

function forgetDialogs() {
  openedDialogs.clear();
  if (dialog.open) dialog.close();
}

addEventListener("popstate", showDialogOfEntry);
dialog.addEventListener("close", leaveDialogEntries);
leaveDialogEntries();
// The dialog has no padding of its own, so only a press on its backdrop lands on it.
dialog.addEventListener("mousedown", (event) => {
  if (event.target !== dialog) return;
  event.preventDefault();
  dialog.close();
});

// Shows two of the `choices`, which are [name, grid], large and side by side. It begins with `choice` and the first other.
// The reader may pick any two, so this one sentence cannot be written in advance.
function comparer(debate, choices, choice) {
  const [holders, remark] = [[h("div", {}), h("div", {})], h("p", { role: "status" })];
  const draw = () => {
    const [one, other] = selects.map((select) => debate.grids[choices[select.value][1]]);
    const [size, count] = [cellSize([one, other], 520, 36), differences(one, other).length];
    holders[0].replaceChildren(drawGrid(one, size, { solution: marks.checked && other }));
    holders[1].replaceChildren(drawGrid(other, size, { solution: marks.checked && one }));
    remark.textContent = count ? `They differ in ${plural(count, "cell")}${shapeOf(one) === shapeOf(other) ? "" : `, and are ${shapeOf(one)} and ${shapeOf(other)}`}.` : "They are the same.";
  };
  const selects = [["Grid", choice], ["Compare with", choice ? 0 : Math.min(1, choices.length - 1)]].map(([label, chosen]) =>
    h("select", { "aria-label": label, onchange: draw }, choices.map(([name], index) => h("option", { value: index, selected: index === chosen ? "" : null }, name))));
  const marks = h("input", { type: "checkbox", checked: "", onchange: draw });
  draw();
  return [
    h("div", { class: "compared" }, selects.map((select, side) => h("div", {}, select, holders[side]))),
    h("div", { class: "row spread" }, remark, h("label", {}, marks, " Cross the differences")),
  ];
}

const enlargeable = (drawn, debate, choices, choice) =>
  h("button", { class: "bare", title: "Enlarge and compare", onclick: () => openDialog("Compare grids", comparer(debate, choices, choice)) }, drawn);

const titled = (title, text, kind = null) => [h("h3", {}, title), h("pre", { class: kind }, text)];
const folded = (title, text) => h("details", {}, h("summary", {}, title), h("pre", {}, text));

function callDetails({ texts }, call) {
  return [
    texts[call.thinking] && folded("Thinking", texts[call.thinking]),
    titled(call.title, texts[call.reply] || "(empty)", "reply"),
    h("details", { class: "prompt" }, h("summary", {}, "The exact prompt"), call.sent.map(([role, text, images]) => [
      h("h3", {}, role),
      images.map((image) => h("img", { src: `data:image/png;base64,${texts[image]}`, alt: "The picture that was sent" })),
      h("pre", {}, texts[text]),
    ])),
  ];
}

function whatWasRead(scene, turn) {
  const item = (read) => h("li", {}, "turn" in read ? turnLink(scene, scene.arm.turns[read.turn]) : read.name, read.label,
    "reply" in read && folded("Its reply there", scene.debate.texts[read.reply]));
  return turn.reads.length > 0 && [h("h3", {}, "It read"), h("ul", {}, turn.reads.map(item)), turn.shown && note(turn.shown)];
}

const stepDetails = (step, _, steps) => h("details", { class: "step", open: steps.length <= 3 ? "" : null },
  h("summary", {}, step.title),
  step.thinking && titled("Thinking", step.thinking),
  step.said && titled("It said", step.said),
  step.cells.map(([source, output]) => [titled("It ran", source), titled("It got back", output, "soft")]));

function trialFigure(debate, trial, [caption, input, output]) {
  const choices = [["Expected output", output], ["The program's output", trial.grid], ["Input", input]].filter(([, grid]) => grid !== null);
  const [grid, expected] = [debate.grids[trial.grid], debate.grids[output]];
  const size = cellSize([grid, expected], 150);
  return captioned([h("strong", {}, caption), " ", tag(...trial.tag)], h("div", { class: "pair trial" },
    captioned("The program gave", grid ? enlargeable(drawGrid(grid, size, { solution: expected }), debate, choices, 1) : h("pre", {}, trial.error ?? "no grid")),
    captioned("Expected", enlargeable(drawGrid(expected, size), debate, choices, 0))));
}

// Shows a turn in the order in which it happened: what it was given, the code that it ran, its reply, and what came of that.
function openTurn(scene, turn) {
  const { debate, arm, test } = scene;
  const [{ program, say }, answer] = [turn, turn.answers[test]];
  openDialog(turn.name,
    h("p", {}, h("strong", {}, arm.outcomes[test].context), " ", turn.kinds.includes("returned") && tag("★ returned by the protocol", "accent")),
    note(turn.about),
    whatWasRead(scene, turn),
    say && titled(say[0], debate.texts[say[1]]),
    turn.steps.map(stepDetails),
    turn.calls.map((call) => callDetails(debate, call)),
    program && titled(program.title, debate.texts[program.text]),
    program?.trials.length > 0 && [
      h("h3", {}, "On the training pairs"), h("div", { class: "pairs" }, program.trials.map((trial, index) => trialFigure(debate, trial, debate.examples[index]))),
    ],
    answer.title && [
      h("h3", {}, answer.title),
      answer.choice === null ? answerGrid(scene, answer) : comparer(debate, debate.tests[test].choices, answer.choice),
      answer.error && h("pre", {}, answer.error),
    ]);
}

function openHearing(scene, hearing) {
  openDialog(hearing.title,
    h("p", {}, h("strong", {}, scene.arm.outcomes[scene.test].context)),
    note(hearing.about),
    h("div", { class: "hearing" }, candidates(scene, hearing)),
    hearing.calls.map((call) => callDetails(scene.debate, call)));
}
