const PALETTE = ["#000000", "#0074D9", "#FF4136", "#2ECC40", "#FFDC00", "#AAAAAA", "#F012BE", "#FF851B", "#7FDBFF", "#870C25"];
const DARK_COLOURS = [0, 1, 9];

const widthOf = (grid) => Math.max(0, ...grid.map((row) => row.length));
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const shapeOf = (grid) => (grid.every((row) => row.length === grid[0].length) ? `${grid.length}×${widthOf(grid)}` : "uneven rows");
const cellSize = (grids, span, largest = 26) =>
  Math.max(5, Math.min(largest, Math.floor(span / Math.max(...grids.filter(Boolean).flatMap((grid) => [grid.length, widthOf(grid)])))));

// Returns the positions that either grid covers and at which they differ.
function differences(one, other) {
  const found = [];
  for (let y = 0; y < Math.max(one.length, other.length); y++) {
    for (let x = 0; x < Math.max(one[y]?.length ?? 0, other[y]?.length ?? 0); x++) {
      if (one[y]?.[x] !== other[y]?.[x]) found.push([x, y]);
    }
  }
  return found;
}

// Draws a grid. A cross marks a cell that differs from `solution`, and a folded corner marks one that differs from `before`.
function drawGrid(grid, size, { solution, before } = {}) {
  if (!grid) return h("span", { class: "none" }, "no grid");
  const [width, height] = [widthOf(grid), grid.length];
  const fills = PALETTE.map(() => "");
  grid.forEach((row, y) => row.forEach((colour, x) => (fills[colour] += `M${x} ${y}h1v1h-1z`)));
  const marks = (other, shape, paint) =>
    [true, false].map((dark) => {
      const cells = differences(grid, other).filter(([x, y]) => x < grid[y]?.length && DARK_COLOURS.includes(grid[y][x]) === dark);
      return cells.length > 0 && svg("path", { d: cells.map(shape).join(""), ...paint(dark ? "#fff" : "#000") });
    });
  return svg("svg",
    { class: "grid", viewBox: `0 0 ${width} ${height}`, width: width * size, height: height * size, role: "img", "aria-label": `${height} by ${width} grid` },
    fills.map((d, colour) => d && svg("path", { d, fill: PALETTE[colour], "shape-rendering": "crispEdges" })),
    // The lines are moved by half a pixel, so that each lands on one whole pixel.
    svg("path", { d: fills.join(""), fill: "none", stroke: "#555", "stroke-width": 1 / size, transform: `translate(${-0.5 / size} ${-0.5 / size})`, "shape-rendering": "crispEdges" }),
    solution && marks(solution, ([x, y]) => `M${x + 0.3} ${y + 0.3}l.4 .4m0 -.4l-.4 .4`,
      (ink) => ({ class: "wrong", stroke: ink, "stroke-width": Math.max(0.09, 1.1 / size), "stroke-linecap": "round" })),
    before && marks(before, ([x, y]) => `M${x} ${y}h.42l-.42 .42z`, () => ({ class: "changed", fill: "#fff", stroke: "#000", "stroke-width": 0.7 / size })));
}
