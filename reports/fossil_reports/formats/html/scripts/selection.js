// Which rows a view selects, and in which order.

/** The statistic that the charts show and the table can sort by: at first the one that regressed most. */
const chosenStatistic = (target, view) => target.statistic(view.statistic) ?? target.moving[0];

function filterTests(target, view) {
  const tests = searchTests(target, view.search);
  for (const column of ["app", "stage", "reason"]) {
    if (view[column]) tests.push(target.rowTest(column, (value) => value === view[column]));
  }
  if (view.status) {
    tests.push(target.rowTest("status", (status) => [status, STATUSES[status].group].includes(view.status)));
  }
  if (view.change) {
    const [, way, name] = view.change.match(/^(worse|better):(.*)$/s) ?? [];
    const statistic = target.statistic(name);
    tests.push((row) => statistic && verdict(statistic.worsening(row)) === way);
  }
  return tests;
}

/** For each row, a number that is lowest for the row that comes first. */
function sortKeys(target, key) {
  const keys = new Float64Array(target.count);
  for (let row = 0; row < keys.length; row++) keys[row] = key(row);
  return keys;
}

function sortedRows(target, view) {
  const { app, pipeline, stage, status } = target.columns;
  const byName = (a, b) =>
    app.codes[a] - app.codes[b] || pipeline.codes[a] - pipeline.codes[b] || stage.codes[a] - stage.codes[b];
  const sign = view.order === "reverse" ? -1 : 1;
  const rows = new Uint32Array(target.count).map((_, row) => row);
  if (view.sort === "name") return rows.sort((a, b) => sign * byName(a, b));

  const statistic = chosenStatistic(target, view);
  const worsening = (row) => (view.rank === "absolute" ? statistic.worsening(row) : statistic.relativeWorsening(row));
  const changes = sortKeys(target, (row) => (statistic ? -sign * worsening(row) : 0));
  const ranks = status.values.map((name) => STATUSES[name].rank);
  // Sorted by a statistic, the rows that have none come last either way.
  const groups = sortKeys(target, (row) => {
    const rank = ranks[status.codes[row]];
    return view.sort !== "statistic" ? sign * rank : row < target.affected ? -1 : rank;
  });
  return rows.sort((a, b) => groups[a] - groups[b] || changes[a] - changes[b] || byName(a, b));
}

/** Sorting costs more than all the rest, and a new filter keeps the order. */
let lastOrder = {};

function select(target, view) {
  const statistic = chosenStatistic(target, view);
  const order = JSON.stringify([target.name, statistic?.name, view.sort, view.order, view.rank]);
  if (lastOrder.order !== order) lastOrder = { order, rows: sortedRows(target, view) };
  const passing = new Uint8Array(target.count).fill(1);
  for (const test of filterTests(target, view)) {
    for (let row = 0; row < target.count; row++) if (passing[row] && !test(row)) passing[row] = 0;
  }
  const [rows, affected] = [[], []];
  for (let place = 0; place < target.count; place++) {
    if (passing[lastOrder.rows[place]]) rows.push(lastOrder.rows[place]);
    // In storage order, which sums several times faster.
    if (passing[place] && place < target.affected) affected.push(place);
  }
  return { target, view, statistic, rows, affected };
}
