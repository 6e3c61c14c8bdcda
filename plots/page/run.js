// A run's page. Its sentences and tables are made by plots/run_page.py.

const facts = (values) => h("dl", {}, Object.entries(values).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
const tile = (name, value, remark) => card(null, h("span", { class: "soft" }, name), h("strong", {}, value), h("span", { class: "soft" }, remark));

// Draws a section of debate/display. A paper's table has its caption as its title, so it is given a heading.
const sectionCard = ({ title, header, rows, notes }, heading) =>
  card(heading ?? title, rows.length > 0 && table(header, rows), [...(heading ? [title] : []), ...notes].map((text) => note(text)));

function runView(report, run) {
  return [
    runHeading(report, run, "run"),
    card("The answer", h("div", { class: "answer" },
      run.finding && h("p", { class: "lead" }, h("strong", { class: run.finding[1] }, capital(run.finding[0]))),
      run.answer.map((sentence) => h("p", { class: "sentence" }, sentence)))),
    run.warnings.map((text) => warning(text)),
    run.sections.map((section) => sectionCard(section)),
    figures(report, run.run),
    card("The method's argument graphs", facts(run.graph)),
    card("Settings", facts(run.setting_facts)),
    card("Provenance", facts(run.provenance)),
  ];
}

// Returns a menu of the runs. Choosing one leads to the address that `linkTo` makes of its id.
const runMenu = (report, chosen, label, linkTo) =>
  h("select", { "aria-label": label, "data-control": label, onchange: (event) => (location.hash = linkTo(event.target.value)) },
    report.runs.map((run) => h("option", { value: run.run, selected: run === chosen ? "" : null }, `${run.letter} · ${run.title}`)));

function runHeading(report, run, view) {
  return h("div", { class: "row spread" },
    h("div", {}, h("div", { class: "named" }, letterOf(report, run.run), heading(run.title)), note(run.about, " ", statusTag(run))),
    h("div", { class: "row" },
      view === "run" && h("a", { class: "button", href: lastShown("tasks", run.run) }, "See the transcripts →"),
      report.runs.length > 1 && [
        h("a", { class: "button", href: link("compare", run.run) }, "Compare with another run"),
        runMenu(report, run, "Run", (id) => withChoices(link(view, id))),
      ]));
}
