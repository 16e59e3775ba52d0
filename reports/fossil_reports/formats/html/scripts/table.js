// The table of shaders. Only one page of rows is ever in the document, so 100,000 shaders stay quick.

const PAGE = 25;
/** The shader that was open last. Next and Previous may have led far from the row that opened it. */
let returnTo;

const pageHolding = (place) => (place < PAGE ? "" : Math.floor(place / PAGE) + 1);

function focusLastShader() {
  // A shader that was opened from a chart or a note gives the focus back there.
  const inTable = document.activeElement === document.body || document.activeElement.closest("#shader, #rows");
  if (inTable) [...byId("shaders").querySelectorAll("tbody a")].find((link) => link.textContent === returnTo)?.focus();
  returnTo = undefined;
}

/** `first` is the direction of the first click: names start from A, and the rest from the worst. */
function columnHeader(view, label, id, isSorted, sort, first) {
  const reversed = view.order === "reverse";
  const onclick = () => go(changed(view, { ...sort, order: isSorted && !reversed ? "reverse" : "" }));
  const header = element("th", { scope: "col" }, element("button", { type: "button", id, onclick }, label));
  if (isSorted) header.setAttribute("aria-sort", (first === "ascending") !== reversed ? "ascending" : "descending");
  return header;
}

function columnHeaders({ target, view, statistic: chosen }) {
  const byStatus = !["name", "statistic"].includes(view.sort);
  return [
    columnHeader(view, "Shader", "sort-name", view.sort === "name", { sort: "name" }, "ascending"),
    columnHeader(view, "Status", "sort-status", byStatus, { sort: "" }, "descending"),
    ...target.moving.map((statistic, place) => {
      const isSorted = view.sort === "statistic" && statistic === chosen;
      const sort = { sort: "statistic", statistic: statistic.name };
      return columnHeader(view, statistic.printed, `sort-${place}`, isSorted, sort, "descending");
    }),
  ];
}

function changeCell(statistic, row) {
  const [before, after, worsening] = [statistic.before[row], statistic.after[row], statistic.worsening(row)];
  if (!worsening) return element("td", { className: "faint" }, statistic.present[row] ? "·" : "n/a");
  const values = element("small", {}, `${number(before)} → ${number(after)}`);
  return element("td", { className: verdict(worsening) }, percent(before, after), values);
}

function shaderRow({ target, view }, row) {
  const status = target.status(row);
  const link = shaderLink(target, view, row);
  const label = element("span", { className: status.mark ?? "" }, status.label);
  const line = element("tr", {}, element("th", { scope: "row" }, link));
  if (row < target.affected) {
    if (target.diffs[row] >= 0) label.append(element("small", {}, "has a diff"));
    line.append(element("td", {}, label), ...target.moving.map((statistic) => changeCell(statistic, row)));
  } else {
    const why = target.text("reason", row);
    const reason = element("div", { className: "reason" }, label, why && ` (${why})`);
    line.append(element("td", { colSpan: 1 + target.moving.length }, reason));
  }
  line.onclick = (event) => {
    if (!event.target.closest("a") && getSelection().isCollapsed) {
      link.focus({ preventScroll: true });
      link.click();
    }
  };
  return line;
}

/** Beside the names, which stay in place while the numbers scroll. */
function revealColumn(header) {
  const frame = byId("rows");
  const { left, right } = header.getBoundingClientRect();
  const hiddenOnTheRight = right - frame.getBoundingClientRect().right + 2;
  const hiddenOnTheLeft = header.parentElement.cells[0].getBoundingClientRect().right - left;
  frame.scrollLeft += hiddenOnTheRight > 0 ? hiddenOnTheRight : -Math.max(hiddenOnTheLeft, 0);
}

function showTable(selection) {
  const { target, view, statistic, rows } = selection;
  const pages = Math.max(1, Math.ceil(rows.length / PAGE));
  const page = Math.max(1, Math.min(parseInt(view.page) || 1, pages));
  const first = (page - 1) * PAGE;
  const shown = rows.slice(first, first + PAGE);
  refill(byId("shaders").tHead.rows[0], columnHeaders(selection));
  byId("shaders").tBodies[0].replaceChildren(...shown.map((row) => shaderRow(selection, row)));
  byId("count").value = rows.length ? `${first + 1}–${first + shown.length} of ${rows.length}` : "No shader matches";
  const turnTo = (other) => () => go(changed(view, { page: other > 1 ? other : "" }));
  offer(byId("previous"), page > 1 && turnTo(page - 1));
  offer(byId("next"), page < pages && turnTo(page + 1));
  byId("rows").scrollTop = 0;
  const place = target.moving.indexOf(statistic);
  if (place >= 0 && (view.statistic || view.sort === "statistic")) revealColumn(byId(`sort-${place}`).parentElement);
}
