// One statistic's change in each application of the selection.

const MOST_BARS = 12;

/** The worst first. Of too many, those that got worse come before the largest gains. */
function applicationTotals({ target, statistic, affected }) {
  const { values, codes } = target.columns.app;
  const rows = values.map(() => []);
  for (const row of affected) rows[codes[row]].push(row);
  const totals = values
    .map((app, code) => ({ app, ...statistic.total(rows[code]) }))
    .filter((total) => total.worsening)
    // A change from zero has no percentage, and is drawn as 100%.
    .map((total) => ({ ...total, size: (100 * total.worsening) / Math.abs(Number(total.before) || total.worsening) }));
  const largest = totals.sort((a, b) => (b.size > 0) - (a.size > 0) || Math.abs(b.size) - Math.abs(a.size)).slice(0, MOST_BARS);
  return { bars: largest.sort((a, b) => b.size - a.size), rest: totals.slice(MOST_BARS) };
}

class Applications {
  constructor() {
    this.chart = byId("applications");
    const [rest, open] = [(bar) => this.name(bar), (bar) => this.open(bar)];
    followMouse(this.chart, { touch: (mark) => highlight(this.chart, mark), rest, open });
    const visit = (bar) => {
      highlight(this.chart, this.chart.children[this.bars.indexOf(bar)]);
      this.name(bar);
    };
    this.startOver = walkByKeys(this.chart, () => this.bars, visit, open);
  }

  show(selection) {
    const { statistic } = (this.selection = selection);
    const { bars, rest } = applicationTotals(selection);
    this.bars = bars;
    this.startOver();
    const hidden = ["worse", "better"].flatMap((kind) => {
      const count = rest.filter(({ size }) => verdict(size) === kind).length;
      return count ? `${count} ${kind}` : [];
    });
    const cut = rest.length ? ` (not shown: ${hidden.join(", ")})` : "";
    byId("applications-title").textContent = `${statistic.printed} by application${cut}`;
    byId("bar").textContent = bars.length ? "Click a bar to select its application." : "No application's total changed.";
    const changes = bars.map(({ size }) => size * statistic.direction);
    const [low, high] = [Math.min(0, ...changes), Math.max(0, ...changes)];
    const width = (change) => `${(100 * change) / (high - low)}%`;
    const rows = bars.map((bar, place) => {
      const length = element("i", {});
      length.style.marginLeft = width(Math.min(changes[place], 0) - low);
      length.style.width = width(Math.abs(changes[place]));
      length.style.background = `var(--${verdict(bar.size)})`;
      const change = element("span", { className: verdict(bar.size) }, percent(bar.before, bar.after));
      return markOf(element("div", { className: "mark" }, element("span", {}, bar.app), element("div", {}, length), change), bar);
    });
    this.chart.replaceChildren(...rows);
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
