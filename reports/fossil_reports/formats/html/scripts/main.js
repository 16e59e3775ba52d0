// Shows what the address says, at the start and whenever it changes.

const data = JSON.parse(byId("data").textContent);
const targetNames = data.targets.map(({ name }) => name);
const firstTarget = (data.targets.find((target) => target.changed) ?? data.targets[0]).name;
const unpacked = new Map();
let charts;
let selection;

function currentView() {
  const view = readAddress(targetNames);
  return { ...view, target: view.target ?? firstTarget };
}

function targetNamed(name) {
  if (!unpacked.has(name)) unpacked.set(name, Target.unpack(data.targets[targetNames.indexOf(name)]));
  return unpacked.get(name);
}

function showCharts() {
  if (byId("figures").hidden) return;
  charts ??= [new Scatter(), new Applications()];
  for (const chart of charts) chart.show(selection);
}

/** Opening or closing a shader leaves the rest as it is, with its focus and scrolling. */
function showSelection(target, view) {
  if (selection && addressOf(selection.view) === addressOf(view)) return;
  selection = select(target, view);
  showControls(selection, targetNames);
  showTotals(selection);
  showCharts();
  showTable(selection);
}

async function showAddress() {
  const address = location.hash;
  const view = currentView();
  const target = await targetNamed(view.target);
  const row = view.shader ? target.rowNamed(view.shader) : -1;
  const diff = await diffOf(target, row, data);
  if (address !== location.hash) return;

  byId("waiting").hidden = true;
  byId("explorer").hidden = false;
  showSelection(target, { ...view, shader: "" });
  const isUnknown = view.shader && row < 0;
  byId("notice").hidden = !isUnknown;
  byId("notice").textContent = isUnknown ? `This report has nothing called “${decoded(address.slice(1).split("?")[0])}”.` : "";
  if (isUnknown) byId("explorer").scrollIntoView();
  if (row >= 0) showShader({ ...selection, view }, row, diff, data);
  else byId("shader").close();
  if (returnTo) focusLastShader();
  document.body.dataset.shows = address;
}

function goToExplorer() {
  byId("explorer").scrollIntoView();
  byId("explorer").focus({ preventScroll: true });
}

document.querySelectorAll("[data-copies]").forEach(makeCopyButton);
watchControls(currentView);
addEventListener("hashchange", showAddress);
addEventListener("click", async (event) => {
  const link = event.target.closest("a.to-explorer");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  location.assign(link.hash || "#?");
  await showAddress();
  goToExplorer();
});

showAddress().then(() => location.hash && byId("explorer").scrollIntoView());
