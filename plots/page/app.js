const loaded = unpack("index");
let currentRun = null;

async function render() {
  const [report, hash] = [await loaded, location.hash];
  const [view, id, task, test, seed] = new URLSearchParams(hash.slice(2).split("/").map((part) => `p=${part}`).join("&")).getAll("p");
  const named = report.runs.find((each) => each.run === id);
  const run = (currentRun = named ?? currentRun ?? report.runs[0]);
  const row = named?.rows.find((each) => each.task === task && `${each.test}/${each.seed}` === `${test}/${seed}`);
  let content = card("Not in this report", note("The link names a run or a debate that this file does not hold."));
  if (!view) content = overview(report);
  else if (view === "run" && named) content = runView(report, run);
  else if (view === "tasks" && named) content = tasksView(report, run);
  else if (view === "debate" && row) content = await debateView(run, row);
  if (hash !== location.hash) return;

  const tabs = [["Overview", "#/", !view], ["Run", link("run", run.run), view === "run"], ["Tasks", link("tasks", run.run), view === "tasks" || view === "debate"]];
  document.querySelector("nav").replaceChildren(...tabs.map(([name, href, current]) => h("a", { href, "aria-current": current ? "page" : null }, name)));
  document.querySelector("dialog").close();
  document.querySelector("main").replaceChildren(...present([content]));
  scrollTo(0, 0);
}

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const setTheme = (dark) => (root.dataset.theme = dark ? "dark" : "light");
setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
document.getElementById("theme").addEventListener("click", () => setTheme(root.dataset.theme !== "dark"));

addEventListener("keydown", (event) => {
  const plain = !(event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog").open);
  if (plain && event.key.startsWith("Arrow")) document.querySelector(`[data-key="${event.key}"]`)?.click();
});
addEventListener("hashchange", render);
render();
