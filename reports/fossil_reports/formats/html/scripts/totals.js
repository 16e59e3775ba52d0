// The totals of the selection. As in the block, they are sums over affected shaders.

function selectionTitle({ target, view }) {
  const menus = byId("controls").elements;
  const chosen = (key) => menus[key].selectedOptions[0].label;
  const filters = [
    view.app && `application ${view.app}`,
    view.stage && `stage ${view.stage}`,
    view.status && chosen("status"),
    view.change && chosen("change"),
    view.search.trim() && `search “${view.search.trim()}”`,
  ].filter(Boolean);
  if (!filters.length) return `Totals${target.name && ` on ${target.name}`}, without filters`;
  return `Totals for this selection only: ${[target.name, ...filters].filter(Boolean).join(", ")}`;
}

function selectionExtent({ target, rows, affected }) {
  const { values, codes } = target.columns.status;
  const counts = values.map(() => 0);
  for (const row of rows) counts[codes[row]]++;
  const count = (status) => counts[values.indexOf(status)] ?? 0;
  const compared = affected.length + count("unchanged") + count("unhashed");
  const sentences = [];
  if (!rows.length) sentences.push("No shader matches, whether affected or unchanged.");
  else if (!compared) sentences.push("None of these was compared.");
  else if (affected.length) sentences.push(`From ${affected.length} affected of ${counted(compared, "compared shader")}.`);
  else if (count("unhashed")) sentences.push(`No change in the statistics of ${counted(compared, "compared shader")}.`);
  else sentences.push(`No change in ${counted(compared, "compared shader")}.`);
  const leftOut = ["lost", "gained", "edited", "failed"].filter(count);
  if (leftOut.length) {
    sentences.push(`Not in the totals: ${leftOut.map((each) => `${count(each)} ${STATUSES[each].label}`).join(", ")}.`);
  }
  return sentences.join(" ");
}

function totalRow({ view, statistic: chosen }, statistic, place, { before, after, better, worse, worsening }) {
  const href = addressOf(changed(view, { statistic: statistic.name, sort: "statistic", order: "" }));
  const link = element("a", { href, id: `total-${place}` }, statistic.printed);
  return element(
    "tr",
    { className: statistic === chosen ? "chosen" : "" },
    element("th", { scope: "row" }, link),
    element("td", { className: verdict(worsening) }, percent(before, after)),
    ...[before, after, better, worse].map((value) => element("td", {}, number(value))),
  );
}

function showTotals(selection) {
  byId("selection-title").textContent = selectionTitle(selection);
  byId("selection-extent").textContent = selectionExtent(selection);
  const rows = selection.target.moving.flatMap((statistic, place) => {
    const total = statistic.total(selection.affected);
    return total.better || total.worse ? [totalRow(selection, statistic, place, total)] : [];
  });
  refill(byId("totals").tBodies[0], rows);
  byId("figures").hidden = !rows.length;
}
