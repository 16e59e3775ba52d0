// Numbers as figures.py prints them. A value is a number, or a BigInt where a sum could pass 2^53.

const FRACTION = new Intl.NumberFormat("en-US", { useGrouping: false, maximumSignificantDigits: 12 });

function number(value) {
  return typeof value === "bigint" || Number.isSafeInteger(value) ? String(value) : FRACTION.format(value);
}

function percent(before, after) {
  if (before === after) return "+0.00%";
  const sign = after > before ? "+" : "-";
  if (!before || !after) return `${sign}inf%`;
  // Mesa's reports round an exact half to the even digit, and toFixed does not.
  const size = Math.abs(Number(after) / Number(before) - 1) * 100;
  const tieAboveEven = (size * 8) % 4 === 1;
  return `${sign}${(tieAboveEven ? size - 0.001 : size).toFixed(2)}%`;
}

const transition = (before, after) => `${number(before)} → ${number(after)} (${percent(before, after)})`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The class that marks a change with a sign and a colour. */
const verdict = (worsening) => (worsening > 0 ? "worse" : worsening < 0 ? "better" : "faint");
