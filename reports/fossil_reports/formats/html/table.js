"use strict";

// Only one page of rows is ever in the document, so a table of 100,000 shaders stays quick.
const PAGE = 100;
const TEXT_COLUMNS = { app: "Application", pipeline: "Pipeline", stage: "Stage", status: "Status" };

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function percent(before, after) {
  const sign = after > before ? "+" : "-";
  if (before === 0 || after === 0) return `${sign}inf%`;
  // Mesa's reports round an exact half to the even digit, and toFixed does not.
  const size = Math.abs(after / before - 1) * 100;
  const tieAboveEven = (size * 8) % 4 === 1;
  return `${sign}${(tieAboveEven ? size - 0.001 : size).toFixed(2)}%`;
}

function spread({ name, moreIsBetter, gaps, before, after }, count) {
  const statistic = { name, before: new Float64Array(count), after: new Float64Array(count) };
  let row = 0;
  gaps.forEach((gap, place) => {
    row += gap;
    statistic.before[row] = before[place];
    statistic.after[row] = after[place];
  });
  statistic.worsening = (row) => (statistic.after[row] - statistic.before[row]) * (moreIsBetter ? -1 : 1);
  return statistic;
}

class ShaderTable {
  constructor(root) {
    const data = JSON.parse(root.querySelector("script").textContent);
    root.replaceChildren(document.getElementById("table").content.cloneNode(true));
    this.part = (selector) => root.querySelector(selector);
    this.columns = data.columns;
    this.count = data.columns.app.codes.length;
    this.statistics = data.statistics.map((each) => spread(each, this.count));
    this.textColumns = Object.keys(TEXT_COLUMNS).filter(
      (name) => name !== "status" || data.columns.status.values.some((status) => status !== "affected"),
    );
    this.order = Uint32Array.from({ length: this.count }, (_, row) => row);
    this.addControls();
    this.filter();
  }

  text(column, row) {
    const { values, codes } = this.columns[column];
    return values[codes[row]];
  }

  addControls() {
    for (const column of [...this.textColumns, ...this.statistics]) {
      const isText = typeof column === "string";
      const header = add(this.part("thead tr"), "th", "", isText ? "" : "number");
      add(header, "button", isText ? TEXT_COLUMNS[column] : column.name).onclick = () => {
        // Names start from A, and statistics from the worst.
        const descending = this.sorted?.column === column ? !this.sorted.descending : !isText;
        this.sorted?.header.removeAttribute("aria-sort");
        header.setAttribute("aria-sort", descending ? "descending" : "ascending");
        this.sorted = { column, header, descending };
        this.sort();
      };
    }
    this.tests = [() => true];
    for (const statistic of this.statistics) {
      for (const [word, sign] of [["hurt", 1], ["helped", -1]]) {
        add(this.part(".show"), "option", `${statistic.name} ${word}`);
        this.tests.push((row) => statistic.worsening(row) * sign > 0);
      }
    }
    this.part("input").oninput = this.part(".show").onchange = () => this.filter();
    this.part(".rank").onchange = () => this.sorted && this.sort();
    this.part(".previous").onclick = () => this.show(this.first - PAGE);
    this.part(".next").onclick = () => this.show(this.first + PAGE);
  }

  sortKey(column) {
    if (typeof column === "string") {
      const { values, codes } = this.columns[column];
      const ranks = new Uint32Array(values.length);
      const inOrder = [...values.keys()].sort((a, b) => (values[a] < values[b] ? -1 : 1));
      inOrder.forEach((code, rank) => (ranks[code] = rank));
      return (row) => ranks[codes[row]];
    }
    if (this.part(".rank").value === "absolute") return column.worsening;
    return (row) => column.worsening(row) / (Math.abs(column.before[row]) || 1e-12);
  }

  sort() {
    const key = this.sortKey(this.sorted.column);
    const keys = Float64Array.from({ length: this.count }, (_, row) => key(row));
    const sign = this.sorted.descending ? -1 : 1;
    this.order.sort((a, b) => sign * (keys[a] - keys[b]) || a - b);
    this.filter();
  }

  filter() {
    const words = this.part("input").value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) {
      this.names ??= Array.from({ length: this.count }, (_, row) =>
        this.textColumns.map((column) => this.text(column, row)).join("/").toLowerCase(),
      );
    }
    const test = this.tests[this.part(".show").selectedIndex];
    this.rows = this.order.filter((row) => test(row) && words.every((word) => this.names[row].includes(word)));
    this.show(0);
  }

  show(first) {
    this.first = first;
    const last = Math.min(first + PAGE, this.rows.length);
    const body = this.part("tbody");
    body.replaceChildren();
    for (const row of this.rows.subarray(first, last)) {
      const line = add(body, "tr");
      for (const column of this.textColumns) add(line, "td", this.text(column, row));
      for (const statistic of this.statistics) {
        const [before, after, worse] = [statistic.before[row], statistic.after[row], statistic.worsening(row)];
        if (!worse) add(line, "td", "·", "number faint");
        else add(add(line, "td", percent(before, after), `number ${worse > 0 ? "hurt" : "helped"}`), "small", `${before} → ${after}`);
      }
    }
    this.part("output").value = last ? `${first + 1}–${last} of ${this.rows.length}` : "No shader matches";
    this.part(".previous").disabled = first === 0;
    this.part(".next").disabled = last === this.rows.length;
    this.part(".scroll").scrollTop = 0;
  }
}

document.getElementById("copy").onclick = async ({ target: button }) => {
  const block = document.getElementById("block");
  try {
    await navigator.clipboard.writeText(block.textContent);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(block);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
};

for (const root of document.querySelectorAll(".shaders")) new ShaderTable(root);
