// The argument graph. Its boxes, lines and words come from plots/graph_drawing.py.

const [ACROSS, DOWN, HALF_WIDTH, HALF_HEIGHT] = [220, 68, 72, 21];

function layOut(columns) {
  const [left, top] = [HALF_WIDTH + 56, HALF_HEIGHT + 26];
  const places = new Map(columns.flatMap(([, boxes], x) => boxes.map(({ id }, y) => [id, [left + x * ACROSS, top + y * DOWN]])));
  const furthest = (axis) => Math.max(...[...places.values()].map((place) => place[axis]));
  const titles = columns.map(([title], x) => svg("text", { class: "second", x: left + x * ACROSS, y: 14 }, title));
  return { places, titles, width: furthest(0) + HALF_WIDTH + 4, height: furthest(1) + DOWN / 2 + 4 };
}

// Edges keep to the gaps between columns, and cross a column only in the gap between two rows.
function edgePath([x1, y1], [x2, y2]) {
  if (x1 === x2) {
    const [left, bow] = [x1 - HALF_WIDTH, x1 - HALF_WIDTH - 16 - Math.min(44, Math.abs(y2 - y1) / 5)];
    return `M${left} ${y1 + 5}C${bow} ${y1 + 10} ${bow} ${y2 - 10} ${left - 2} ${y2 - 6}`;
  }
  const side = Math.sign(x2 - x1);
  const curve = (fromX, fromY, toX, toY) => `C${fromX + 40 * side} ${fromY} ${toX - 40 * side} ${toY} ${toX} ${toY}`;
  const [start, end] = [x1 + HALF_WIDTH * side, x2 - (HALF_WIDTH + 2) * side];
  if (Math.abs(x2 - x1) === ACROSS) return `M${start} ${y1}${curve(start, y1, end, y2)}`;
  const [lane, enter, leave] = [y1 + DOWN / 2, x1 + (ACROSS - HALF_WIDTH) * side, x2 - (ACROSS - HALF_WIDTH) * side];
  return `M${start} ${y1}${curve(start, y1, enter, lane)}H${leave}${curve(leave, lane, end, y2)}`;
}

function boxDetails(scene, box) {
  const { debate, arm } = scene;
  const small = (number) => drawGrid(debate.grids[number], debate.grids[number] && cellSize([debate.grids[number]], 130));
  const turn = arm.turns[box.turn];
  return [
    h("p", {}, h("strong", {}, turn ? turnLink(scene, turn) : box.name), " ", h("code", { class: "soft", title: "Its id in the graph command" }, box.id)),
    h("p", {}, tags(box.tags)),
    formatted(box.words),
    box.kind === "pair" && h("div", { class: "pair" }, debate.examples[box.example].slice(1).map(small)),
    box.kind === "claim" && (turn.program ? h("pre", {}, debate.texts[turn.program.text]) : small(turn.answers[0].grid)),
  ];
}

const graphLegend = () => [
  note("Each box is a turn, and each column a wave. An arrow leads from a turn to one that read it. ",
    "A line without a head joins two answers of one agent. Choose a box to read it."),
  h("p", { class: "good" }, "── the same answer"),
  h("p", { class: "bad" }, "╌╌ another answer"),
  note("┈┈ no two answers to compare"),
  h("p", { class: "accent" }, "┈┈ a relation that a model added"),
  note("A dashed outline marks a repetition, and a thick edge one that execution refutes."),
];

function argumentGraph(scene) {
  const { columns, lines } = scene.debate.graph;
  if (!columns.length) return note("No turn gave an answer or a remark, so the graph is empty.");
  const [boxes, { places, titles, width, height }] = [columns.flatMap(([, column]) => column), layOut(columns)];
  const details = h("div", { class: "details", "aria-live": "polite" }, graphLegend());
  // An agent's own line runs below the middle, where it would seem to end in the head of an arrow.
  const end = (id, kinds) => [places.get(id)[0], places.get(id)[1] + (kinds.startsWith("own") ? 12 : 0)];
  const paths = lines.map(([source, target, kinds]) => svg("path", { class: `edge ${kinds}`, d: edgePath(end(source, kinds), end(target, kinds)) }));
  let chosen = null;
  const select = (box) => {
    chosen = box === chosen ? null : box;
    lines.forEach(([source, target], index) => paths[index].classList.toggle("away", chosen !== null && source !== box.id && target !== box.id));
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", boxes[index] === chosen));
    details.replaceChildren(...present(chosen ? boxDetails(scene, box) : graphLegend()));
  };
  const buttons = boxes.map((box) => {
    const [[x, y], [first, second]] = [places.get(box.id), box.label];
    const onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      select(box);
    };
    return svg("g", { class: box.repeats ? "repeats" : null, tabindex: 0, role: "button", "aria-pressed": false, onclick: () => select(box), onkeydown },
      svg("rect", { x: x - HALF_WIDTH, y: y - HALF_HEIGHT, width: 2 * HALF_WIDTH, height: 2 * HALF_HEIGHT, rx: box.kind === "claim" ? 14 : 3 }),
      svg("text", { x, y: y + (second ? -3 : 4) }, first), second && svg("text", { class: "second", x, y: y + 12 }, second));
  });
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z", fill: "context-stroke" }));
  return h("div", { class: "argument" }, h("div", { class: "canvas" }, svg("svg", { class: "graph", width, height, viewBox: `0 0 ${width} ${height}` }, arrow, titles, paths, buttons)), details);
}
