// One shader: its numbers, and its diff or the command that prints it.

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function explainCommand(target, row, { files, edits }) {
  const words = [target.shaderName(row), ...files];
  // "a -> b" stands for two runs that each have one target.
  const options = target.name && !target.name.includes(" -> ") ? ["--target", target.name] : [];
  if (edits) options.push("--edits");
  if (words.some((word) => word.startsWith("-"))) options.push("--");
  return ["fossil-db", "explain", ...options, ...words].map(shellWord).join(" ");
}

function numberRow(statistic, row) {
  const [before, after, worsening] = [statistic.before[row], statistic.after[row], statistic.worsening(row)];
  const cells = statistic.present[row] ? [number(before), number(after)] : ["n/a", "n/a"];
  return element(
    "tr",
    { className: worsening ? "" : "faint" },
    element("th", { scope: "row" }, statistic.printed),
    ...cells.map((text) => element("td", {}, text)),
    element("td", { className: verdict(worsening) }, worsening ? percent(before, after) : ""),
  );
}

/** Vendors name stages differently, so these links lead to the pipeline. */
function pipelineLinks(target, row, targets) {
  const [app, search] = [target.text("app", row), target.text("pipeline", row)];
  const links = targets.flatMap(({ name }) => [
    " ",
    element("a", { className: "to-explorer", href: addressOf({ target: name, app, search }) }, name || "this run"),
  ]);
  return ["All stages of this pipeline on", ...links];
}

function diffNote(diff, canExplain) {
  if (!diff && !canExplain) return "No diff: these results do not say which compiler made them.";
  if (!diff) return "This page has no diff for this shader. Where the runs were made, this command prints it:";
  if (!diff.lines.length) return "The last listings of the two sides are the same. This command compares the earlier ones:";
  if (diff.omitted) return `The diff's last ${counted(diff.omitted, "line")} are left out. This command prints them all:`;
  return "";
}

async function diffOf(target, row, data) {
  return target.diffs[row] >= 0 ? inflated(data.diffs[target.diffs[row]]).json() : undefined;
}

function showShader({ target, view, rows }, row, diff, data) {
  const isAffected = row < target.affected;
  const status = target.status(row);
  byId("shader-name").replaceChildren(element("code", {}, view.shader), target.name && ` on ${target.name}`);
  Object.assign(byId("shader-status"), { textContent: status.meaning, className: status.mark ?? "" });
  byId("shader-reason").textContent = target.text("reason", row);
  byId("numbers").hidden = !isAffected;
  byId("numbers").tBodies[0].replaceChildren(...(isAffected ? target.statistics : []).map((each) => numberRow(each, row)));
  byId("elsewhere").replaceChildren(...pipelineLinks(target, row, data.targets));

  byId("diff-note").textContent = isAffected ? diffNote(diff, data.canExplain) : "";
  byId("explain").hidden = !isAffected || !data.canExplain;
  byId("command").textContent = explainCommand(target, row, data);
  showDiff(diff?.lines ?? []);

  const place = rows.indexOf(row);
  const stepTo = (other) => place >= 0 && other in rows && (() => go({ ...view, shader: target.shaderName(rows[other]) }));
  offer(byId("previous-shader"), stepTo(place - 1));
  offer(byId("next-shader"), stepTo(place + 1));

  const dialog = byId("shader");
  const address = location.hash;
  byId("close").onclick = () => dialog.close();
  // It also closes when the address changes, and then that address must stay.
  dialog.onclose = () => {
    if (dialog.open || location.hash !== address) return;
    returnTo = view.shader;
    go({ ...view, shader: "", page: place < 0 ? view.page : pageHolding(place) });
  };
  dialog.classList.toggle("brief", byId("diff").hidden);
  if (!dialog.open) {
    dialog.showModal();
    byId("close").focus(); // A sandboxed frame ignores `autofocus`.
  }
  dialog.scrollTop = 0;
}
