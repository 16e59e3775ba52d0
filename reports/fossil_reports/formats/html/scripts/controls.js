// The filters. They are set from the address every time, so they cannot contradict the table.

const LONGEST_CHOICE = 100;

function statusChoices(target) {
  const present = Object.keys(STATUSES).filter((name) => target.columns.status.values.includes(name));
  const labelled = present.map((name) => {
    const { group, label } = STATUSES[name];
    return [name, group && group !== name ? `${group}: ${label}` : label];
  });
  const always = ["affected", "unchanged", "lost", "gained"].map((name) => [name, name]);
  return [...new Map([...always, ...labelled])];
}

function changeChoices(target) {
  return target.moving.flatMap(({ name, printed }) =>
    ["worse", "better"].map((way) => [`${way}:${name}`, `${printed} ${way}`]),
  );
}

/** A choice that this target lacks stays visible, since it is why nothing matches. */
function setChoices(menu, choices, chosen) {
  if (!choices.some(([value]) => value === chosen)) choices = [...choices, [chosen, `${chosen} (none here)`]];
  const same = ([value, label], place) => menu[place].value === value && menu[place].label === label;
  if (menu.length !== choices.length || !choices.every(same)) {
    menu.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  }
  menu.value = chosen;
}

function showControls({ target, view, statistic }, targets) {
  const controls = byId("controls").elements;
  const plain = (values) => values.filter(Boolean).map((value) => [value, value]);
  const all = ["", "all"];
  setChoices(controls.target, targets.map((name) => [name, name]), view.target);
  controls.target.parentElement.hidden = !target.name;
  setChoices(controls.app, [all, ...plain(target.columns.app.values)], view.app);
  setChoices(controls.stage, [all, ...plain(target.columns.stage.values)], view.stage);
  setChoices(controls.status, [all, ...statusChoices(target)], view.status);
  const reasons = plain(target.columns.reason.values).map(([value]) => [value, value.slice(0, LONGEST_CHOICE)]);
  setChoices(controls.reason, [all, ...reasons], view.reason);
  controls.reason.parentElement.hidden = !reasons.length && !view.reason;
  setChoices(controls.change, [["", "any"], ...changeChoices(target)], view.change);
  setChoices(controls.statistic, target.moving.map(({ name, printed }) => [name, printed]), statistic?.name ?? "");
  controls.rank.value = view.rank === "absolute" ? view.rank : "";
  if (controls.search.value !== view.search) controls.search.value = view.search;
  const cleared = changed(view, Object.fromEntries(FILTERS.map((key) => [key, ""])));
  offer(byId("clear"), FILTERS.some((key) => view[key]) && (() => go(cleared)));
}

function watchControls(currentView) {
  const form = byId("controls");
  form.onsubmit = (event) => event.preventDefault();
  for (const menu of document.querySelectorAll("select")) {
    menu.onchange = () => go(changed(currentView(), { [menu.name]: menu.value }));
  }
  // Back undoes a whole search, not its last letter.
  const box = form.elements.search;
  let typing = false;
  box.onblur = () => (typing = false);
  box.oninput = () => {
    const view = currentView();
    go(changed(view, { search: box.value }), { replace: typing && view.search !== "" });
    typing = true;
  };
}
