// The list of a run's tasks. Its words and filters come from plots/task_list.py.

const debatesOf = (rows) => rows.flatMap((row) => row.debates);
const debatePath = (run, entry) => link("debate", run.run, entry.task, entry.test, entry.seed);
// A debate's link carries the filter and the order, so that the arrow keys walk the list as it was shown.
const debateLink = (run, entry) => withChoices(debatePath(run, entry));

// The parts of a cell are texts and tags.
const cellOf = (parts) => parts.map((part) => [Array.isArray(part) ? tag(...part) : part, " "]);

function tasksOf(run) {
  const { rows, columns, filters } = run.task_list;
  const links = ({ task, debates }) => [
    h("a", { href: debateLink(run, debates[0]) }, task),
    debates.length > 1 && h("div", { class: "row places" }, debates.map((entry) => h("a", { href: debateLink(run, entry) }, entry.where))),
  ];
  const column = ([key, name]) => [key, { name, value: (row) => row.cells[key]?.[0], cell: (row) => cellOf(row.cells[key]?.[1] ?? ["–"]) }];
  const filter = ([key, name]) => [key, [name, (row) => row.filters.includes(key)]];
  return {
    rows,
    columns: { task: { name: "Task", value: (row) => row.task, cell: links }, ...Object.fromEntries(Object.entries(columns).map(column)) },
    filters: Object.fromEntries(Object.entries(filters).map(filter)),
  };
}

const tasksView = (report, run) => [runHeading(report, run, "tasks"), taskList(tasksOf(run), run.task_list.note)];
