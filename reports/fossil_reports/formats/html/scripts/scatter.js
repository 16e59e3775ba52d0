// One statistic, before against after, for each selected shader in which it moved.

// Shaders that would overlap share a mark, which keeps the marks to a few thousand.
const CELLS_PER_AXIS = 80;
const MOST_NAMED = 50;
const MARGIN = { left: 62, right: 10, top: 22, bottom: 36 };
const SHAPES = { worse: "M0-4.5 4.5 3.5H-4.5Z", better: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0" };
const POSITIONS = new Map();

/** Logarithmic, but with a place for zero and below. */
const scaled = (value) => Math.sign(Number(value)) * Math.log10(1 + Math.abs(Number(value)));
const unscaled = (position) => Math.sign(position) * (10 ** Math.abs(position) - 1);

/** Evenly spread positions, each moved a little to the roundest value that is near. */
function roundTicks(min, max, whole) {
  const span = max - min;
  return [0.08, 0.29, 0.5, 0.71, 0.92].flatMap((part) => {
    const position = min + part * span;
    const value = whole ? Math.round(unscaled(position)) : unscaled(position);
    const rounded = [1, 2, 3, 4, 6, 9].map((digits) => scaled(value.toPrecision(digits)));
    return rounded.find((each) => Math.abs(each - position) < 0.08 * span) ?? [];
  });
}

function scatterMarks(statistic, rows) {
  let [low, high] = [Infinity, -Infinity];
  if (!POSITIONS.has(statistic)) {
    const positions = (side) => new Float64Array(side.length).map((_, row) => scaled(side[row]));
    POSITIONS.set(statistic, [statistic.before, statistic.after].map(positions));
  }
  const [xs, ys] = POSITIONS.get(statistic);
  for (const row of rows) {
    low = Math.min(low, xs[row], ys[row]);
    high = Math.max(high, xs[row], ys[row]);
  }
  const cell = (position) => Math.floor(((position - low) / (high - low || 1)) * (CELLS_PER_AXIS - 1));
  const [worse, better] = [new Map(), new Map()];
  for (const row of rows) {
    const marks = statistic.worsening(row) > 0 ? worse : better;
    const key = cell(xs[row]) * CELLS_PER_AXIS + cell(ys[row]);
    if (marks.has(key)) marks.get(key).rows.push(row);
    else marks.set(key, { x: xs[row], y: ys[row], rows: [row] });
  }
  const margin = (high - low) * 0.05 || 0.1;
  return { worse: [...worse.values()], better: [...better.values()], min: low - margin, max: high + margin };
}

function scatterPicture(statistic, { worse, better, min, max }, width, height) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = (position) => left + ((position - min) / (max - min)) * (right - left);
  const y = (position) => bottom - ((position - min) / (max - min)) * (bottom - top);
  const text = (words, place, anchor = "middle") => drawn("text", { ...place, "text-anchor": anchor }, words);
  const grid = roundTicks(min, max, !statistic.hasFractions).flatMap((tick) => {
    const value = number(+unscaled(tick).toPrecision(10));
    return [
      drawn("line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      drawn("line", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      text(value, { x: x(tick), y: bottom + 14 }),
      text(value, { x: left - 4, y: y(tick) + 4 }, "end"),
    ];
  });
  const shape = (kind, atX, atY, role = "") =>
    drawn("g", { class: `${kind} ${role}`, transform: `translate(${atX} ${atY})` }, drawn("path", { d: SHAPES[kind] }), drawn("circle", { r: 7 }));
  const marks = (kind, all) => all.map((mark) => markOf(shape(kind, x(mark.x), y(mark.y), "mark"), mark.rows));
  return drawn(
    "svg",
    { "aria-hidden": true },
    ...grid,
    drawn("line", { class: "diagonal", x1: left, y1: bottom, x2: right, y2: top }),
    text(`${statistic.printed} before (log)`, { x: (left + right) / 2, y: height - 4 }),
    text(`${statistic.printed} after (log)`, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }),
    ...["worse", "better"].flatMap((kind, place) => [
      shape(kind, left + 6 + 70 * place, 9),
      text(kind, { x: left + 15 + 70 * place, y: 13 }, "start"),
    ]),
    text("no change", { x: right, y: 13 }, "end"),
    ...marks("better", better),
    ...marks("worse", worse),
  );
}

class Scatter {
  constructor() {
    this.chart = byId("scatter");
    followMouse(this.chart, {
      touch: (mark) => this.touch(mark),
      rest: (rows) => this.name(this.largestFirst(rows)),
      open: (rows) => this.open(this.largestFirst(rows)[0]),
    });
    this.startOver = walkByKeys(this.chart, () => this.worstFirst(), (row) => this.visit(row), (row) => this.open(row));
    new ResizeObserver(() => this.draw()).observe(this.chart);
  }

  draw() {
    const { clientWidth, clientHeight } = this.chart;
    const picture = this.moved.length ? [scatterPicture(this.selection.statistic, this.marks, clientWidth, clientHeight)] : [];
    this.chart.replaceChildren(...picture, element("div", { id: "tip", hidden: true }));
  }

  /** The tip names `row`, or else the mark's largest change. */
  touch(mark, row) {
    if (mark?.classList.contains("active") && row === undefined) return;
    highlight(this.chart, mark);
    const tip = byId("tip");
    tip.hidden = !mark;
    if (!mark) return;
    row ??= this.largestFirst(mark.item)[0];
    const others = mark.item.length > 1 ? [`and ${mark.item.length - 1} more here`] : [];
    const lines = [this.selection.target.shaderName(row), this.change(row), ...others];
    tip.replaceChildren(...lines.map((line) => element("div", {}, line)));
    // In the corner that is furthest from the mark, and so off the diagonal too.
    const { e: x, f: y } = mark.transform.baseVal[0].matrix;
    const isAbove = x / this.chart.clientWidth + y / this.chart.clientHeight < 1;
    tip.style.inset = isAbove ? `auto 0 ${MARGIN.bottom}px auto` : `${MARGIN.top}px auto auto 0`;
  }

  show(selection) {
    const { statistic, affected } = (this.selection = selection);
    this.moved = affected.filter((row) => statistic.worsening(row));
    this.sorted = undefined;
    this.startOver();
    this.marks = scatterMarks(statistic, this.moved);
    this.draw();
    byId("point").textContent = this.moved.length
      ? "Click a point to open its shader, or use the arrow keys and Enter."
      : `${statistic.printed} changed in none of these shaders.`;
  }

  change(row) {
    const { statistic } = this.selection;
    return `${statistic.printed} ${transition(statistic.before[row], statistic.after[row])}`;
  }

  /** Equal changes stay in the table's order. */
  ordered(rows, size) {
    const places = new Uint32Array(this.selection.target.count);
    this.selection.rows.forEach((row, place) => (places[row] = place));
    return [...rows].sort((a, b) => size(b) - size(a) || places[a] - places[b]);
  }

  largestFirst(rows) {
    return this.ordered(rows, (row) => Math.abs(this.selection.statistic.relativeWorsening(row)));
  }

  worstFirst() {
    return (this.sorted ??= this.ordered(this.moved, (row) => this.selection.statistic.relativeWorsening(row)));
  }

  name(rows) {
    const { target, view, statistic } = this.selection;
    const lines = rows.slice(0, MOST_NAMED).map((row) => {
      const change = element("span", { className: verdict(statistic.worsening(row)) }, this.change(row));
      return element("div", {}, shaderLink(target, view, row), " ", change);
    });
    const more = rows.length - lines.length;
    byId("point").replaceChildren(...lines, more ? `and ${more} more, which the table and the arrow keys reach` : "");
  }

  visit(row) {
    this.touch([...this.chart.querySelectorAll(".mark")].find((mark) => mark.item.includes(row)), row);
    this.name([row]);
  }

  open(row) {
    go({ ...this.selection.view, shader: this.selection.target.shaderName(row) });
  }
}
