// Shows the view that the address names, and keeps the tabs, the reader's place and the theme.

const loaded = unpack(document.getElementById("index").textContent);
const main = document.querySelector("main");
let shownEntry = null;

const findRun = (report, id) => findNamed(report.runs, id, (run) => run.run) ?? findNamed(report.runs, id, (run) => run.name);

// Returns the title and the content of the view that the address names.
async function viewOf(report) {
  const [view, id, ...rest] = address().parts;
  const run = findRun(report, id);
  currentRun = run ?? currentRun ?? report.runs[0];
  if (!view) return ["Overview", overview(report)];
  if (view === "figures") return ["Figures", figuresView(report)];
  if (view === "terms") return ["Glossary", termsView(report)];
  if (view === "run" && run) return [run.title, runView(report, run)];
  if (view === "tasks" && run) return [`Tasks of ${run.title}`, tasksView(report, run)];
  if (view === "compare" && (run || !id)) {
    const one = run ?? report.runs[0];
    const other = rest[0] ? findRun(report, rest[0]) : usualRival(report, one);
    if (other) return [`${one.title} and ${other.title}`, compareView(report, one, other)];
  }
  if (view === "debate" && run) {
    const [task, test, seed] = rest;
    const isNamed = (entry) => (test === undefined || entry.test === Number(test)) && (seed === undefined || entry.seed === Number(seed));
    const entry = findNamed(run.task_list.rows, task, (row) => row.task)?.debates.find(isNamed);
    if (entry) return [`${entry.name} in ${run.title}`, await debateView(report, run, entry)];
  }
  return ["Not in this report", [heading("Not in this report"), note("The link names a run or a transcript that this file does not hold.")]];
}

// Each tab leads back to its view as it was left, with the same filter, order and pair of runs.
function drawTabs(report) {
  const { parts: [view, ...rest], choices } = address();
  const tab = view === "debate" ? "tasks" : view;
  if (view !== "debate" || Object.keys(choices).length) tabMemory.set(`choices on ${tab}`, presentChoices());
  if (view === "compare") tabMemory.set("pair", rest);
  const pair = (tabMemory.get("pair") ?? []).filter((id) => findRun(report, id));
  const tabs = [
    ["Overview", ""],
    ["Run", "run", currentRun.run],
    ["Tasks", "tasks", currentRun.run],
    report.runs.length > 1 && ["Compare", "compare", ...pair],
    report.figures.some((figure) => figure.run === null) && ["Figures", "figures"],
    ["Glossary", "terms"],
  ];
  const nav = document.querySelector("nav");
  tabs.filter(Boolean).forEach(([name, to, ...parts], index) => {
    const anchor = nav.children[index] ?? nav.appendChild(h("a", {}, name));
    anchor.href = lastShown(to, ...parts);
    anchor.ariaCurrent = to === tab ? "page" : null;
  });
}

// The browser restores a place before the view exists, so the page keeps the scroll position and the focus for each entry of the history.
history.scrollRestoration = "manual";
const focusable = () => [...main.querySelectorAll("a, button, input, select, [tabindex]")];
let lastFocused = null;
main.addEventListener("focusin", (event) => (lastFocused = event.target));

function rememberPlace() {
  if (shownEntry) tabMemory.set(`place ${shownEntry}`, { scroll: scrollY, focus: focusable().indexOf(lastFocused) });
}

// Scrolls to where the reader left this entry of the history, and returns the element that had the focus there.
function restorePlace() {
  if (!history.state?.entry) history.replaceState({ entry: newKey() }, "");
  shownEntry = history.state.entry;
  const { scroll = 0, focus } = tabMemory.get(`place ${shownEntry}`) ?? {};
  scrollTo(0, scroll);
  return focusable()[focus];
}

let renderings = 0;
async function render(event) {
  const number = ++renderings;
  rememberPlace();
  const report = await loaded;
  const [title, content] = await viewOf(report);
  if (number !== renderings) return; // The reader has gone on to another view.

  const control = document.activeElement?.dataset.control;
  document.title = `${title} · ARC debate report`;
  drawTabs(report);
  forgetDialogs();
  main.replaceChildren(...present([content]));
  const focused = restorePlace();
  // In a view that is new, the control that led to it keeps the focus if the view has it too.
  if (event) (focused ?? main.querySelector(`[data-control="${control}"]`) ?? main.querySelector("h1")).focus({ preventScroll: true });
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const applyTheme = () => (document.documentElement.dataset.theme = browserMemory.get("theme") ?? (prefersDark.matches ? "dark" : "light"));
applyTheme();
prefersDark.addEventListener("change", applyTheme);
document.getElementById("theme").addEventListener("click", () => {
  browserMemory.set("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
});

addEventListener("keydown", (event) => {
  const isTaken = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.target.matches?.("input, select");
  if (event.key.startsWith("Arrow") && !isTaken && !dialog.open) document.querySelector(`[data-control="${event.key}"]`)?.click();
});
addEventListener("chosen", async () => drawTabs(await loaded));
addEventListener("pagehide", rememberPlace);
addEventListener("hashchange", render);
render();
