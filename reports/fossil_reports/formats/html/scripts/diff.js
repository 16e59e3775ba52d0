// A diff as `explain` prints it, laid out in two columns that each hold one side's own code.

const MOVED = "  (moved)";
const DIFF_HEADINGS = 2;
const KINDS = { "-": "removed", "+": "added", "<": "renumbered", ">": "renumbered", " ": "" };
const MARKS = { removed: "−", added: "+", renumbered: "~", moved: "↕", "": "" };

function codeCell(line) {
  if (line === undefined) return element("td", { className: "absent" });
  const [kind, end] = line.endsWith(MOVED) ? ["moved", -MOVED.length] : [KINDS[line[0]], undefined];
  const cell = element("td", { className: kind }, line.slice(1, end));
  cell.dataset.mark = MARKS[kind];
  return cell;
}

/** BEFORE's lines of a change come first, and AFTER's go beside them. */
function* diffRows(lines) {
  let place = 0;
  const take = (mark) => {
    const first = place;
    while (lines[place]?.[0] === mark) place++;
    return lines.slice(first, place);
  };
  while (place < lines.length) {
    const line = lines[place];
    const marks = ["-+", "<>"].find((pair) => pair.includes(line[0]));
    if (marks) {
      const [old, now] = [take(marks[0]), take(marks[1])];
      for (let row = 0; row < Math.max(old.length, now.length); row++) yield [codeCell(old[row]), codeCell(now[row])];
    } else {
      place++;
      yield line[0] === " " ? [codeCell(line), codeCell(line)] : [element("td", { colSpan: 2, className: "faint" }, line)];
    }
  }
}

function showDiff(lines) {
  const table = byId("diff").querySelector("table");
  const heading = (line, side) => element("th", { scope: "col" }, `${["BEFORE", "AFTER"][side]} ${line.slice("--- ".length)}`);
  table.tHead.rows[0].replaceChildren(...lines.slice(0, DIFF_HEADINGS).map(heading));
  table.tBodies[0].replaceChildren(...[...diffRows(lines.slice(DIFF_HEADINGS))].map((cells) => element("tr", {}, ...cells)));
  byId("diff").hidden = !lines.length;
}
