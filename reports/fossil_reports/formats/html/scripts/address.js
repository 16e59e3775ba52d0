// The address holds the whole view: #TARGET/APP/PIPELINE/STAGE?app=bloom&sort=name. Controls only change it.

const FILTERS = ["app", "stage", "status", "reason", "change", "search"];
const SETTINGS = [...FILTERS, "statistic", "sort", "order", "rank", "page"];

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** `target` is undefined if the address names none of `targets`. Imported results have the target "". */
function readAddress(targets) {
  const [, written, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const path = decoded(written);
  const named = targets.filter((name) => `${path}/`.startsWith(`${name}/`)).sort((a, b) => b.length - a.length);
  const view = { target: named[0], shader: named.length ? path.slice(named[0].length + 1) : path };
  if (!named.length && targets.includes("")) view.target = "";
  const settings = new URLSearchParams(query);
  for (const key of SETTINGS) view[key] = settings.get(key) ?? "";
  return view;
}

function addressOf(view) {
  const path = encodeURIComponent(view.shader ? `${view.target}/${view.shader}` : view.target);
  const query = String(new URLSearchParams(SETTINGS.filter((key) => view[key]).map((key) => [key, view[key]])));
  return `#${path.replace(/%2F|%3A/g, decodeURIComponent)}${query && "?"}${query}`;
}

/** Another selection or order starts on its first page. */
const changed = (view, changes) => ({ ...view, shader: "", page: "", ...changes });

function go(view, { replace = false } = {}) {
  // An empty fragment would scroll to the top.
  const address = addressOf(view).replace(/^#$/, "#?");
  if (replace) location.replace(address);
  else location.assign(address);
}

function shaderLink(target, view, row, ...content) {
  const name = target.shaderName(row);
  return element("a", { href: addressOf({ ...view, shader: name }) }, ...(content.length ? content : [name]));
}
