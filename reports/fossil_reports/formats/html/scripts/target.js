// One target's shaders, unpacked from what data.py wrote. Only the first `affected` rows have statistics.

const ARRAYS = { int8: Int8Array, int16: Int16Array, int32: Int32Array, float64: Float64Array };

/** In the table's first order. `group` is what the Status filter and the counts call several of them. */
const STATUSES = {
  lost: { rank: 0, label: "lost", mark: "worse", meaning: "Lost: only BEFORE compiled it." },
  gained: { rank: 1, label: "gained", mark: "better", meaning: "Gained: only AFTER compiled it." },
  worse: { rank: 2, group: "affected", label: "worse", mark: "worse", meaning: "Worse, and better in nothing." },
  mixed: { rank: 2, group: "affected", label: "mixed", meaning: "Better in some statistics and worse in others." },
  better: { rank: 3, group: "affected", label: "better", mark: "better", meaning: "Better, and worse in nothing." },
  other: {
    rank: 4,
    group: "affected",
    label: "other statistics",
    meaning: "Only statistics that this report leaves out changed.",
  },
  code: { rank: 5, group: "affected", label: "code only", meaning: "The code changed and no statistic did." },
  edited: { rank: 6, label: "edited", meaning: "Its input differs between the runs, so it is not compared." },
  failed: { rank: 7, label: "never compiled", meaning: "Neither side compiled this pipeline." },
  unhashed: {
    rank: 8,
    group: "unchanged",
    label: "same statistics",
    meaning: "Its statistics are unchanged. It has no code hash, or one that may miss its constant data.",
  },
  unchanged: { rank: 9, group: "unchanged", label: "unchanged", meaning: "Unchanged: the same code and statistics." },
};

function inflated(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function unpackNumbers({ type, bytes }) {
  if (type === "decimal") return (await inflated(bytes).json()).map(BigInt);
  return new ARRAYS[type](await inflated(bytes).arrayBuffer());
}

async function unpackWords({ values, codes }) {
  return { values: await inflated(values).json(), codes: await unpackNumbers(codes) };
}

async function unpackStatistic(packed) {
  const arrays = [packed.present, packed.before, packed.after ?? packed.change];
  let [present, before, after] = await Promise.all(arrays.map(unpackNumbers));
  if (packed.change) {
    [before, after] = [new Float64Array(before), new Float64Array(after)];
    for (let row = 0; row < after.length; row++) after[row] += before[row];
  }
  return new Statistic(packed, present, before, after);
}

class Statistic {
  constructor({ name, printed, moreIsBetter, after: unlikeChanges }, present, before, after) {
    Object.assign(this, { name, printed, present, before, after });
    this.direction = moreIsBetter ? -1 : 1;
    this.zero = typeof before[0] === "bigint" ? 0n : 0;
    this.hasFractions = unlikeChanges?.type === "float64";
  }

  /** The change, positive when it is for the worse. */
  worsening(row) {
    return row < this.before.length ? Number(this.after[row] - this.before[row]) * this.direction : 0;
  }

  /** A rise from zero outranks every ratio. */
  relativeWorsening(row) {
    return this.worsening(row) / (Math.abs(Number(this.before[row])) || 1e-12);
  }

  /** Over affected rows. `better` and `worse` count shaders. */
  total(rows) {
    let [before, after, rises, falls] = [this.zero, this.zero, 0, 0];
    for (let place = 0; place < rows.length; place++) {
      const old = this.before[rows[place]];
      const now = this.after[rows[place]];
      before += old;
      after += now;
      rises += Number(now > old);
      falls += Number(now < old);
    }
    // Decimal fractions that cancel leave their last bits behind.
    if (this.hasFractions && Math.abs(after - before) <= 1e-12 * Math.abs(before)) after = before;
    const [worse, better] = this.direction > 0 ? [rises, falls] : [falls, rises];
    return { before, after, better, worse, worsening: Number(after - before) * this.direction };
  }
}

class Target {
  static async unpack(packed) {
    const target = Object.assign(new Target(), { name: packed.name, affected: packed.affected });
    const columns = Object.entries(packed.columns).map(async ([name, words]) => [name, await unpackWords(words)]);
    target.statistics = await Promise.all(packed.statistics.map(unpackStatistic));
    target.columns = Object.fromEntries(await Promise.all(columns));
    target.diffs = await unpackNumbers(packed.diffs);
    target.moving = packed.byConcern.map((place) => target.statistics[place]);
    target.count = target.columns.app.codes.length;
    return target;
  }

  text(column, row) {
    const { values, codes } = this.columns[column];
    return values[codes[row]];
  }

  status(row) {
    return STATUSES[this.text("status", row)];
  }

  shaderName(row) {
    return `${this.text("app", row)}/${this.text("pipeline", row)}/${this.text("stage", row)}`;
  }

  /** -1 if there is none. Any part of a name may hold slashes, so it is not split. */
  rowNamed(name) {
    const inApp = this.rowTest("app", (app) => name.startsWith(`${app}/`));
    for (let row = 0; row < this.count; row++) if (inApp(row) && this.shaderName(row) === name) return row;
    return -1;
  }

  /** A test of rows that asks `test` once for each distinct word of a column. */
  rowTest(column, test) {
    const { values, codes } = this.columns[column];
    const passes = values.map((value) => test(value));
    return (row) => passes[codes[row]];
  }

  statistic(name) {
    return this.moving.find((statistic) => statistic.name === name);
  }
}
