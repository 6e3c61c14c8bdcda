// The address holds all that decides a view, as in #/view/run/…?filter=…&sort=…, so Back, reloading and links keep it.

const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

function address() {
  const [path, query = ""] = location.hash.split("?");
  // URLSearchParams decodes a damaged address, on which decodeURIComponent would throw.
  const parts = new URLSearchParams(path.slice(2).split("/").map((part) => `p=${part}`).join("&")).getAll("p");
  return { path: path || "#/", parts, choices: Object.fromEntries(new URLSearchParams(query)) };
}

function withQuery(path, choices) {
  const query = new URLSearchParams(Object.entries(choices).filter(([, value]) => value));
  return query.size ? `${path}?${query}` : path;
}

// The run that the reader last looked at, which app.js keeps.
let currentRun = null;
const presentChoices = () => ({ run: currentRun.run, choices: address().choices });

// Adds to a path the choices that were made on a run. A search belongs to that run, and stays behind.
function withChoices(path, { run, choices } = presentChoices()) {
  const isSameRun = path.split("/")[2] === run;
  return withQuery(path, isSameRun ? choices : { ...choices, search: "" });
}

// Changes a list's filter or order. It replaces the present entry of the history, so that Back leaves the list at once.
function choose(changes) {
  history.replaceState(history.state, "", withQuery(address().path, { ...address().choices, ...changes }));
  dispatchEvent(new Event("chosen"));
}

// Finds the item that the address names. A pasted name often has a space at one end, which is then ignored.
const findNamed = (items, name = "", nameOf) =>
  items.find((item) => nameOf(item) === name) ?? items.find((item) => nameOf(item)?.trim() === name.trim());

// Keeps values across reloads. Where the browser forbids its storage, they last until the page is left.
function memory(storage) {
  const values = new Map();
  return {
    get(name) {
      try {
        return values.get(name) ?? JSON.parse(window[storage].getItem(`arc-debate ${name}`));
      } catch {
        return null;
      }
    },
    set(name, value) {
      values.set(name, value);
      try {
        window[storage].setItem(`arc-debate ${name}`, JSON.stringify(value));
      } catch {
        // The value is still in the map.
      }
    },
  };
}
const [tabMemory, browserMemory] = [memory("sessionStorage"), memory("localStorage")];

// Links to a view with the filter and the order that it had when it was last shown.
function lastShown(view, ...parts) {
  const [path, last] = [link(view, ...parts), tabMemory.get(`choices on ${view}`)];
  return last ? withChoices(path, last) : path;
}

const newKey = () => `${Date.now()} ${Math.random()}`;
