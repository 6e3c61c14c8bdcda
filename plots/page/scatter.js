// The overview's figure of score against cost. A run is a disc with its letter, and its controls are hollow shapes.
// The colours are those of plots/styles.py.

const PLOT = { width: 420, height: 400, left: 54, right: 14, top: 14, bottom: 44 };
const CONTROL_SHAPES = { voting: "M-5 -5h10v10h-10z", solo: "M0 -6.5L6.5 5h-13z", placebo: "M0 -7L7 0L0 7L-7 0z" };
const OTHER_SHAPE = "M-5 -5L5 5M5 -5L-5 5";
// Costs that span more than this factor get a logarithmic axis.
const WIDEST_LINEAR = 8;
const DISC = 9;

const controlShape = (arm) => (Object.hasOwn(CONTROL_SHAPES, arm) ? CONTROL_SHAPES[arm] : OTHER_SHAPE);
const controlIcon = (arm, colour) =>
  svg("svg", { class: "icon", viewBox: "-10 -10 20 20", "aria-hidden": true }, svg("path", { class: "control", d: controlShape(arm), stroke: colour }));

// Returns about five round numbers that cover the range.
function roundTicks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 6);
  const first = Math.floor(low / step + 1e-9);
  return Array.from({ length: Math.ceil(high / step - 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

function costAxis(costs) {
  const [least, most] = [Math.min(...costs), Math.max(...costs)];
  if (most / least <= WIDEST_LINEAR) {
    const end = 1.08 * most;
    return { ticks: roundTicks(0, end).filter((tick) => tick <= end), share: (cost) => cost / end };
  }
  const [low, high] = [Math.log10(least) - 0.12, Math.log10(most) + 0.12];
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++) ticks.push(...(high - low < 2.2 ? [1, 2, 5] : [1]).map((factor) => factor * 10 ** power));
  const share = (cost) => (Math.log10(cost) - low) / (high - low);
  return { ticks: ticks.filter((tick) => share(tick) >= 0 && share(tick) <= 1), share, isLogarithmic: true };
}

function scatterAxes(group, points) {
  const costs = costAxis(points.map((point) => point.cost));
  const ends = [group.copy.score, ...points.flatMap((point) => point.interval)];
  const scores = roundTicks(Math.min(0, ...ends), Math.max(0.05, ...ends));
  const [right, bottom] = [PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
  const x = (cost) => PLOT.left + costs.share(cost) * (right - PLOT.left);
  const y = (score) => bottom - ((score - scores[0]) / (scores.at(-1) - scores[0])) * (bottom - PLOT.top);
  const drawn = [
    scores.map((tick) => [
      svg("path", { class: "rule", d: `M${PLOT.left} ${y(tick)}H${right}` }),
      svg("text", { x: PLOT.left - 6, y: y(tick) + 4, "text-anchor": "end" }, `${Math.round(100 * tick)}%`),
    ]),
    costs.ticks.map((tick) => [
      svg("path", { class: "rule", d: `M${x(tick)} ${bottom}v5` }),
      svg("text", { x: x(tick), y: bottom + 20 }, tick.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })),
    ]),
    svg("text", { x: (PLOT.left + right) / 2, y: PLOT.height - 4 }, group.cost_title, costs.isLogarithmic && ", on a logarithmic scale"),
    svg("text", { transform: `translate(10 ${(PLOT.top + bottom) / 2}) rotate(-90)` }, group.score_title),
    group.copy.score > 0 && svg("path", { class: "baseline", d: `M${PLOT.left} ${y(group.copy.score)}H${right}` }),
  ];
  return { x, y, drawn };
}

// Moves each disc that would hide an earlier one to the nearest free place on a spiral. A stalk leads back to its point.
function besideEachOther(points) {
  const places = [];
  const isFree = ([x, y]) => x > PLOT.left && x < PLOT.width - DISC && y > DISC && y < PLOT.height - PLOT.bottom + DISC &&
    places.every(([otherX, otherY]) => Math.hypot(x - otherX, y - otherY) >= 2 * DISC);
  for (const [x, y] of points) {
    const spiral = Array.from({ length: 2000 }, (_, step) => [x + 4 * Math.sqrt(step) * Math.cos(2.4 * step), y + 4 * Math.sqrt(step) * Math.sin(2.4 * step)]);
    places.push(spiral.find(isFree) ?? [x, y]);
  }
  return places;
}

function scatter(report, group) {
  const runs = group.rows.filter((row) => row.cost);
  const controls = runs.flatMap((row) => row.controls.filter((control) => control.cost).map((control) => ({ ...control, run: row.run, colour: row.colour })));
  if (runs.length + controls.length < 2) return null; // One point shows no more than its row does.
  const { x, y, drawn } = scatterAxes(group, [...runs, ...controls]);
  const tip = (point) => svg("title", {}, `${point.name}: ${point.score_text} (${point.interval_text}) at ${point.cost_text}`);
  const at = (point) => ({ "data-run": point.run, transform: `translate(${x(point.cost)} ${y(point.score)})` });
  const whisker = (row) => svg("path", { class: "whisker", "data-run": row.run, stroke: row.colour, d: `M${x(row.cost)} ${y(row.interval[0])}V${y(row.interval[1])}` });
  const line = ({ colour }, series) => svg("polyline", {
    stroke: colour,
    points: runs.filter((row) => row.series === series).sort((one, other) => one.cost - other.cost).map((row) => `${x(row.cost)},${y(row.score)}`).join(" "),
  });
  const places = besideEachOther(runs.map((row) => [x(row.cost), y(row.score)]));
  const stalk = (row, index) => svg("path", { class: "rule stalk", "data-run": row.run, d: `M${x(row.cost)} ${y(row.score)}L${places[index].join(" ")}` });
  const disc = (row, index) => svg("a", { href: link("run", row.run), tabindex: -1 },
    svg("g", { class: "point", "data-run": row.run, transform: `translate(${places[index].join(" ")})` }, tip(row), svg("circle", { r: DISC, fill: row.colour }), svg("text", { y: 4 }, runOf(report, row.run).letter)));
  // A control often has the cost and the score of its run. It is then drawn larger, so that the disc does not hide it.
  const isCovered = (control) => runs.some((row) => Math.hypot(x(row.cost) - x(control.cost), y(row.score) - y(control.score)) < 7);
  const shape = (control) => svg("g", at(control), tip(control),
    svg("path", { class: "control", d: controlShape(control.arm), stroke: control.colour, transform: isCovered(control) ? "scale(2.1)" : null }));
  const title = "Score against cost, with 95% intervals";
  const unknown = group.rows.filter((row) => row.score_text && !row.cost).map((row) => runOf(report, row.run).letter);
  return h("figure", { class: "scatter" },
    h("figcaption", {}, title),
    svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": title },
      drawn, runs.map(whisker), group.methods.map(line), controls.map(shape), runs.map(stalk), runs.map(disc)),
    h("div", { class: "legend" },
      group.methods.map(({ name, colour }, series) => runs.some((row) => row.series === series) && h("span", {}, h("i", { style: `background: ${colour}` }), name)),
      [...new Map(controls.map(({ arm, kind }) => [arm, kind]))].map(([arm, name]) => h("span", {}, controlIcon(arm, "currentColor"), name)),
      group.copy.score > 0 && h("span", {}, `┈ copying the input, ${group.copy.text}`),
      unknown.length > 0 && h("span", {}, `Not drawn, because the cost is unknown: ${unknown.join(", ")}`)));
}
