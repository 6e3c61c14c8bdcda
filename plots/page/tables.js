const PAGE_ROWS = 200;

// Each cell carries its column's name, under which a narrow screen stacks it.
const tableRow = (names, cells, attributes = {}) =>
  h("tr", attributes, cells.map((cell, index) => h("td", { "data-name": names[index] }, h("div", {}, cell ?? "–"))));
const table = (names, rows) =>
  h("table", {}, h("thead", {}, h("tr", {}, names.map((name) => h("th", {}, name)))), h("tbody", {}, rows.map((row) => tableRow(names, row))));

// `columns` are { key: { name, value, cell } }, and those with a `value` can be sorted. The address names the order as sort=key or sort=-key.
function sortKey(columns) {
  const key = (address().choices.sort ?? "").replace(/^-/, "");
  return Object.hasOwn(columns, key) && columns[key].value ? key : null;
}

// Returns the rows in the order that the address names. Rows without a value come last.
function inOrder(rows, columns) {
  if (!sortKey(columns)) return rows;
  const [{ value }, direction] = [columns[sortKey(columns)], address().choices.sort.startsWith("-") ? -1 : 1];
  const isKnown = (row) => (value(row) ?? null) !== null;
  const known = rows.filter(isKnown).sort((one, other) => direction * ((value(one) > value(other)) - (value(one) < value(other))));
  return [...known, ...rows.filter((row) => !isKnown(row))];
}

// Returns a table and the function that fills it. Only the body is replaced, so the header that was used keeps the focus.
function sortableTable(columns, onSort, rowAttributes = () => ({})) {
  const [body, names] = [h("tbody", {}), Object.values(columns).map(({ name }) => name)];
  const headers = Object.entries(columns).map(([key, { name, value }], index) => {
    const [first, second] = index ? [`-${key}`, key] : [key, `-${key}`];
    const sort = () => {
      choose({ sort: address().choices.sort === first ? second : first });
      onSort();
    };
    return [key, h("th", {}, value ? h("button", { onclick: sort }, name) : name)];
  });
  const show = (rows) => {
    const { sort } = address().choices;
    for (const [key, header] of headers) header.setAttribute("aria-sort", sort === key ? "ascending" : sort === `-${key}` ? "descending" : "none");
    body.replaceChildren(...rows.map((row) => tableRow(names, Object.values(columns).map(({ cell }) => cell(row)), rowAttributes(row))));
  };
  return { element: h("table", { class: "sortable" }, h("thead", {}, h("tr", {}, headers.map(([, header]) => header))), body), show };
}

// A list of tasks is { rows, columns, filters }, where `filters` are { key: [name, passes] } and include `all`.
const chosenFilter = ({ filters }) => (Object.hasOwn(filters, address().choices.filter) ? address().choices.filter : "all");

// Returns the rows of a list that pass the address's filter and search, in the address's order.
const listed = (list) => inOrder(searched(list).filter(list.filters[chosenFilter(list)][1]), list.columns);

function searched({ rows }) {
  const search = (address().choices.search ?? "").trim().toLowerCase();
  return rows.filter((row) => row.task.toLowerCase().includes(search));
}

// Shows a list of tasks with its filters, its search box and a button for more rows.
function taskList(list, ...footnote) {
  const rowsShown = () => Math.max(PAGE_ROWS, Number(address().choices.rows) || 0);
  const update = (changes = {}) => {
    choose(changes);
    const [rows, found] = [listed(list), searched(list)];
    for (const button of buttons) {
      const [name, passes] = list.filters[button.value];
      button.textContent = `${name} · ${found.filter(passes).length}`;
      button.setAttribute("aria-pressed", button.value === chosenFilter(list));
    }
    const nothing = found.length ? "No task passes this filter." : "No task has such a name.";
    sortable.show(rows.slice(0, rowsShown()));
    count.textContent = rows.length ? `${whole(Math.min(rowsShown(), rows.length))} of ${plural(rows.length, "task")} shown.` : nothing;
    more.hidden = rows.length <= rowsShown();
  };
  const showMore = () => {
    const before = rowsShown();
    update({ rows: 4 * before });
    sortable.element.tBodies[0].rows[before]?.querySelector("a")?.focus();
  };
  const buttons = Object.keys(list.filters).map((key) => h("button", { value: key, onclick: () => update({ filter: key === "all" ? "" : key }) }));
  const sortable = sortableTable(list.columns, update);
  const [count, more] = [h("span", { class: "soft", role: "status" }), h("button", { onclick: showMore }, "Show more")];
  const search = h("input", { type: "search", placeholder: "Find a task", "aria-label": "Find a task", value: address().choices.search, oninput: (event) => update({ search: event.target.value }) });
  // A filter or an order from another run is dropped if this list has no button for it.
  update({ ...(chosenFilter(list) === "all" && { filter: "" }), ...(!sortKey(list.columns) && { sort: "" }) });
  return [
    h("div", { class: "row filters" }, buttons, search),
    card(null, sortable.element, h("p", { class: "row" }, count, more), note(footnote)),
  ];
}
