// What both charts share: Chart.js's set-up, the page's colours, and use by keyboard.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function themedAxis(title, options) {
  return {
    ...options,
    title: { display: Boolean(title), text: title, color: colour("faint") },
    ticks: { color: colour("faint"), ...options.ticks },
    grid: { color: colour("line"), ...options.grid },
  };
}

/** `point` and `open` are given the active element: its `datasetIndex` and `index`. */
function makeChart(canvas, type, { point, open, ...options }) {
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  return new Chart(canvas, {
    type,
    data: { datasets: [] },
    options: {
      animation: false,
      maintainAspectRatio: false,
      onHover(event, [active]) {
        canvas.style.cursor = active ? "pointer" : "";
        if (active) point(active);
      },
      onClick: (event, [active]) => active && open(active),
      ...options,
    },
  });
}

function highlight(chart, active) {
  chart.setActiveElements(active);
  chart.tooltip.setActiveElements(active, { x: 0, y: 0 });
  chart.render();
}

/** For new data, in which the active elements mean nothing. */
function redraw(chart) {
  chart.setActiveElements([]);
  chart.tooltip.setActiveElements([], { x: 0, y: 0 });
  chart.update();
}

/** Arrow keys, Home and End walk through `items()`, and Enter opens one. Returns a function that starts over. */
function walkByKeys(chart, items, visit, open) {
  let place = -1;
  chart.canvas.onblur = () => highlight(chart, []);
  chart.canvas.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -Infinity, End: Infinity, Enter: 0 };
    if (!(event.key in step) || event.altKey || event.metaKey || !items().length) return;
    event.preventDefault();
    place = Math.max(0, Math.min(place + step[event.key], items().length - 1));
    visit(items()[place]);
    if (event.key === "Enter") open(items()[place]);
  };
  return () => (place = -1);
}
