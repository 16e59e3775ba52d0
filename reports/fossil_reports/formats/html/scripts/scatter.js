// One statistic, before against after, for each selected shader in which it moved.

// Shaders that would overlap share a mark, which keeps the marks to a few thousand.
const CELLS_PER_AXIS = 80;
const MOST_NAMED = 50;
const POSITIONS = new Map();

/** Logarithmic, but with a place for zero and below. */
const scaled = (value) => Math.sign(Number(value)) * Math.log10(1 + Math.abs(Number(value)));
const unscaled = (position) => Math.sign(position) * (10 ** Math.abs(position) - 1);

/** Evenly spread positions, each moved a little to the roundest value that is near. */
function roundTicks(axis) {
  const span = axis.max - axis.min;
  const positions = [0.08, 0.29, 0.5, 0.71, 0.92].flatMap((part) => {
    const position = axis.min + part * span;
    const value = axis.options.whole ? Math.round(unscaled(position)) : unscaled(position);
    const rounded = [1, 2, 3, 4, 6, 9].map((digits) => scaled(value.toPrecision(digits)));
    return rounded.find((each) => Math.abs(each - position) < 0.08 * span) ?? [];
  });
  axis.ticks = positions.map((value) => ({ value }));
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

class Scatter {
  constructor() {
    const rowsAt = ({ datasetIndex, index }) => this.largestFirst(this.chart.data.datasets[datasetIndex].data[index].rows);
    const tooltip = ([{ raw }]) => {
      const row = raw.rows.includes(this.visited) ? this.visited : this.largestFirst(raw.rows)[0];
      const others = raw.rows.length > 1 ? [`and ${raw.rows.length - 1} more here`] : [];
      return [this.selection.target.shaderName(row), this.change(row), ...others];
    };
    this.chart = makeChart(byId("scatter"), "scatter", {
      parsing: false,
      interaction: { mode: "nearest", intersect: true },
      plugins: {
        legend: { onClick: null, labels: { usePointStyle: true, boxHeight: 7 } },
        tooltip: { displayColors: false, callbacks: { title: tooltip, label: () => [] } },
      },
      point: (active) => {
        this.visited = undefined;
        this.name(rowsAt(active));
      },
      open: (active) => this.open(rowsAt(active)[0]),
    });
    this.startOver = walkByKeys(this.chart, () => this.worstFirst(), (row) => this.visit(row), (row) => this.open(row));
  }

  show(selection) {
    const { statistic, affected } = (this.selection = selection);
    this.moved = affected.filter((row) => statistic.worsening(row));
    this.sorted = this.visited = undefined;
    this.startOver();
    const { worse, better, min, max } = scatterMarks(statistic, this.moved);
    const marks = (label, data, pointStyle, pointRadius) => {
      const style = { borderColor: colour(label), backgroundColor: `${colour(label)}99`, pointStyle, pointRadius };
      return { label, data, ...style, pointHoverRadius: 9, pointHitRadius: 4 };
    };
    const line = { showLine: true, pointStyle: "line", borderWidth: 1, borderColor: colour("faint") };
    // The diagonal's ends lie outside the axes, where they cannot be pointed at.
    const diagonal = { label: "no change", data: [min - 1, max + 1].map((end) => ({ x: end, y: end })), ...line };
    this.chart.data.datasets = this.moved.length
      ? [marks("worse", worse, "triangle", 4.5), marks("better", better, "circle", 3), diagonal]
      : [];
    const axis = (side) =>
      themedAxis(`${statistic.printed} ${side} (log)`, {
        type: "linear",
        ...(this.moved.length ? { min, max } : { min: 0, max: 1 }),
        whole: !statistic.hasFractions,
        afterBuildTicks: roundTicks,
        ticks: { callback: (position) => number(+unscaled(position).toPrecision(10)) },
      });
    this.chart.options.scales = { x: axis("before"), y: axis("after") };
    this.chart.options.plugins.legend.labels.color = colour("ink");
    redraw(this.chart);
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
    const datasetIndex = this.selection.statistic.worsening(row) > 0 ? 0 : 1;
    const index = this.chart.data.datasets[datasetIndex].data.findIndex((mark) => mark.rows.includes(row));
    this.visited = row;
    highlight(this.chart, []); // Or a tooltip that stays on one mark would keep its text.
    highlight(this.chart, [{ datasetIndex, index }]);
    this.name([row]);
  }

  open(row) {
    go({ ...this.selection.view, shader: this.selection.target.shaderName(row) });
  }
}
