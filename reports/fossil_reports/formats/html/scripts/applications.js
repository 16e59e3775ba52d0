// One statistic's change in each application of the selection.

const MOST_BARS = 12;
const LONGEST_LABEL = 20;

/** The worst first. Of too many, those with the largest changes either way. */
function applicationTotals({ target, statistic, affected }) {
  const { values, codes } = target.columns.app;
  const rows = values.map(() => []);
  for (const row of affected) rows[codes[row]].push(row);
  const totals = values
    .map((app, code) => ({ app, ...statistic.total(rows[code]) }))
    .filter((total) => total.worsening)
    // A change from zero has no percentage, and is drawn as 100%.
    .map((total) => ({ ...total, size: (100 * total.worsening) / Math.abs(Number(total.before) || total.worsening) }));
  const largest = totals.sort((a, b) => Math.abs(b.size) - Math.abs(a.size)).slice(0, MOST_BARS);
  return { bars: largest.sort((a, b) => b.size - a.size), count: totals.length };
}

class Applications {
  constructor() {
    this.chart = makeChart(byId("applications"), "bar", {
      indexAxis: "y",
      interaction: { mode: "nearest", axis: "y", intersect: false },
      plugins: {
        legend: { display: false },
        tooltip: { displayColors: false, callbacks: { label: ({ dataIndex }) => this.change(this.bars[dataIndex]) } },
      },
      point: ({ index }) => this.name(this.bars[index]),
      open: ({ index }) => this.open(this.bars[index]),
    });
    const visit = (bar) => {
      highlight(this.chart, [{ datasetIndex: 0, index: this.bars.indexOf(bar) }]);
      this.name(bar);
    };
    this.startOver = walkByKeys(this.chart, () => this.bars, visit, (bar) => this.open(bar));
  }

  show(selection) {
    const { statistic } = (this.selection = selection);
    const { bars, count } = applicationTotals(selection);
    this.bars = bars;
    this.startOver();
    const cut = count > bars.length ? `: ${bars.length} largest of ${count}` : "";
    byId("applications-title").textContent = `${statistic.printed} by application${cut}`;
    byId("bar").textContent = bars.length ? "Click a bar to select its application." : "No application's total changed.";
    this.chart.data.labels = bars.map(({ app }) => app);
    this.chart.data.datasets = [
      {
        data: bars.map(({ size }) => size * statistic.direction),
        backgroundColor: bars.map(({ size }) => colour(verdict(size))),
        maxBarThickness: 18,
      },
    ];
    const label = (_, place) => {
      const { app, size } = bars[place];
      return `${app.length > LONGEST_LABEL ? `${app.slice(0, LONGEST_LABEL - 1)}…` : app} ${size > 0 ? "✗" : "✓"}`;
    };
    const ways = statistic.direction > 0 ? "← better   worse →" : "← worse   better →";
    this.chart.options.scales = {
      x: themedAxis(ways, { type: "linear", ticks: { maxRotation: 0, callback: (value) => `${number(value)}%` } }),
      y: themedAxis("", { type: "category", grid: { display: false }, ticks: { autoSkip: false, callback: label } }),
    };
    redraw(this.chart);
  }

  change({ before, after }) {
    return `${this.selection.statistic.printed} ${transition(before, after)}`;
  }

  name(bar) {
    byId("bar").replaceChildren(`${bar.app} `, element("span", { className: verdict(bar.size) }, this.change(bar)));
  }

  open({ app }) {
    go(changed(this.selection.view, { app }));
  }
}
