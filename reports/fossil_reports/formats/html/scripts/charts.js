// What both charts share: their marks, and use by mouse and keyboard.

// The mouse crosses other marks on its way to the text under a chart, and must not change that text.
const RESTING_MS = 150;

function drawn(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A mark is an element of the class `mark`, and stands for `mark.item`. */
const markOf = (made, item) => Object.assign(made, { item });

function highlight(chart, mark) {
  chart.querySelector(".active")?.classList.remove("active");
  mark?.classList.add("active");
}

/** `touch` is called at once, also with no mark, and `rest` once the mouse has stopped on one. */
function followMouse(chart, { touch, rest, open }) {
  let resting;
  chart.onpointermove = chart.onpointerleave = (event) => {
    const mark = event.type === "pointermove" ? event.target.closest(".mark") : null;
    clearTimeout(resting);
    touch(mark);
    if (mark) resting = setTimeout(() => mark.isConnected && rest(mark.item), RESTING_MS);
  };
  chart.onclick = ({ target }) => target.closest(".mark") && open(target.closest(".mark").item);
  chart.onblur = () => touch(null);
}

/** Arrow keys, Home and End walk through `items()`, and Enter opens one. Returns a function that starts over. */
function walkByKeys(chart, items, visit, open) {
  let place = -1;
  chart.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -Infinity, End: Infinity, Enter: 0 };
    if (!(event.key in step) || event.altKey || event.metaKey || !items().length) return;
    event.preventDefault();
    place = Math.max(0, Math.min(place + step[event.key], items().length - 1));
    visit(items()[place]);
    if (event.key === "Enter") open(items()[place]);
  };
  return () => (place = -1);
}
