// The search page. Its address is its whole state, and `render` shows what the address says.
const RESULTS_A_STEP = 10;
const RESULTS_ON_THE_MAP = 50;
const POLL_MILLISECONDS = 5000;
let about = null; // the index that the page shows: its `stamp`, its size and its filters
let atlas = null;
let listed = null; // the request whose answer is on the page
let renders = 0;

class Rebuilt extends Error {}

const address = () => new URLSearchParams(location.search);

function addressWith(changes) {
  const next = address();
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    [value ?? []].flat().forEach((each) => next.append(name, each));
  }
  return `?${next}`;
}

function go(changes) {
  history.pushState(null, "", addressWith(changes));
  if ("q" in changes) {
    element("query").value = changes.q ?? "";
  }
  element("notice").hidden = true;
  return render();
}

async function ask(route, parameters = "", options = {}) {
  const reply = await fetch(`page/${route}?${parameters}`, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  const answer = await reply.json();
  if (!reply.ok) {
    throw new Error(answer.message);
  }
  if (about && answer.stamp !== about.stamp) {
    throw new Rebuilt();
  }
  return answer;
}

function link(changes, properties, ...children) {
  return leadTo(make("a", properties, ...children), changes);
}

function leadTo(anchor, changes) {
  anchor.href = addressWith(changes);
  anchor.onclick = (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      go(changes);
    }
  };
  return anchor;
}

// A control for the condition that starts with `start`, such as "site=" or "year>=".
function filterControl(label, start, control) {
  control.dataset.start = start;
  control.onchange = () => {
    const others = address().getAll("where").filter((each) => !each.startsWith(start));
    go({ where: control.value ? [...others, start + control.value] : others, top: null });
  };
  return make("label", {}, `${label} `, control);
}

function showFilters() {
  const controls = about.filters.flatMap(({ column, values, range }) => {
    if (range) {
      const box = () => make("input", { type: range, step: "any" });
      return [filterControl(`${column} from`, `${column}>=`, box()), filterControl(`${column} up to`, `${column}<=`, box())];
    }
    const options = values.map(([value, count]) => new Option(`${value} (${count.toLocaleString("en")})`, value));
    return [filterControl(column, `${column}=`, make("select", {}, new Option("any", ""), ...options))];
  });
  element("filters").replaceChildren(...controls);
  element("filter-box").hidden = !controls.length;
  element("filter-box").open ||= innerWidth > 700;
  document.querySelector("main").lang = about.language;
}

function showControls(state) {
  const where = state.getAll("where");
  for (const control of element("filters").elements) {
    const { start } = control.dataset;
    const value = where.find((each) => each.startsWith(start))?.slice(start.length) ?? "";
    if (control.value !== value) {
      control.value = value;
    }
  }
  const remover = (text, changes) => make("button", { ariaLabel: `Remove ${text}`, onclick: () => go(changes) }, `${text} ✕`);
  const removers = where.map((each) => remover(each, { where: where.filter((other) => other !== each) }));
  const like = state.has("like") ? [remover(`like ${state.get("like")}`, { like: null })] : [];
  element("conditions").replaceChildren(...like, ...removers);
  const isMap = state.get("view") === "map";
  leadTo(element("to-list"), { view: null }).ariaCurrent = String(!isMap);
  leadTo(element("to-map"), { view: "map" }).ariaCurrent = String(isMap);
  element("list").hidden = isMap;
  element("map-view").hidden = !isMap || !atlas;
  document.title = state.get("q") ? `${state.get("q")} – Search` : "Search";
}

const similarTo = (id) => ({ like: id, q: null, doc: null, top: null });

function resultItem({ id, title, text, place, cells, why }) {
  const name = link({ doc: id }, { className: "name", dir: "auto" }, ...(title.length ? markedText(title) : [id]));
  const others = cells.filter(([, cell]) => cell !== id).map(([column, cell]) => `${column}: ${shortened(cell, 60)}`);
  const facts = [title.length ? id : "", place, ...others, ...why].filter(Boolean).join(" · ");
  const similar = link(similarTo(id), {}, "More like this");
  return make("li", {}, name, make("p", { dir: "auto" }, ...markedText(text)), make("p", { className: "quiet" }, facts, " ", similar));
}

function listingOf(state, top) {
  const like = state.has("like") ? [["like", state.get("like")]] : [];
  const where = state.getAll("where").map((each) => ["where", each]);
  return new URLSearchParams([["query", state.get("q") ?? ""], ["top", top], ...like, ...where]);
}

// Each of the next two fetches what it needs, and returns the function that puts it on the page.
async function listView(state) {
  const top = Number(state.get("top") ?? RESULTS_A_STEP);
  const { results, notes, terms, hasMore } = await ask("results", listingOf(state, top));
  return () => {
    const what = state.get("q") || state.has("like") ? "best" : "first";
    const count = `${hasMore ? `The ${what} ` : ""}${results.length} of ${counted(about.documents, "document")}.`;
    element("status").textContent = [...notes, ...(results.length ? [count] : [])].join(" ");
    element("results").replaceChildren(...results.map(resultItem));
    element("terms").replaceChildren(...definitions(terms.map(({ term, means }) => [term, means])));
    element("more").hidden = !hasMore;
    element("more").onclick = async () => {
      await go({ top: top + RESULTS_A_STEP });
      element("results").children[top]?.querySelector("a").focus();
    };
  };
}

async function wholeTexts(ids) {
  try {
    return (await ask("texts", "", { method: "POST", body: JSON.stringify({ ids }) })).texts;
  } catch (error) {
    return report(error);
  }
}

async function mapView(state) {
  if (!atlas) {
    element("status").textContent = "Drawing the map. For many documents, that takes a minute.";
  }
  const data = atlas?.data ?? (await ask("map"));
  const found = (await ask("matching", listingOf(state, RESULTS_ON_THE_MAP))).ids;
  return () => {
    const [, ids] = data.columns.find(([name]) => name === "id");
    element("map-view").hidden = false;
    atlas ??= new TextMap(data, {
      open: (row) => go({ doc: ids[row] }),
      wholeTexts: (rows) => wholeTexts(rows.map((row) => ids[row])),
      recolour: (name) => history.replaceState(null, "", addressWith({ colour: name || null })),
    });
    const rowOf = new Map(ids.map((id, row) => [id, row]));
    const rows = found && found.filter((id) => rowOf.has(id)).map((id) => rowOf.get(id));
    atlas.colourBy(state.get("colour") ?? "");
    atlas.bringOut(rows);
    const sample = ids.length < data.total ? `a sample of ${ids.length.toLocaleString("en")} of ` : "";
    const best = state.get("q") || state.has("like") ? "best results" : "that meet the filters";
    const stress = rows ? `, and brings out the ${rows.length.toLocaleString("en")} ${best}` : "";
    element("status").textContent = `The map shows ${sample}${counted(data.total, "document")}${stress}.`;
  };
}

// After a rebuild, an id may be another document's. So the page starts afresh, with the reader closed.
function report(error) {
  if (error instanceof Rebuilt) {
    about = atlas = listed = null;
    history.replaceState(null, "", addressWith({ doc: null }));
    render();
  }
  element("notice").textContent = error.message || "The index has changed. The page now shows the new one.";
  element("notice").hidden = false;
}

async function render() {
  const turn = ++renders;
  const state = address();
  const listing = addressWith({ doc: null });
  try {
    if (!about) {
      about = await ask("about");
      showFilters();
    }
    showControls(state);
    if (listing !== listed) {
      const show = await (state.get("view") === "map" ? mapView(state) : listView(state));
      if (turn !== renders) {
        return;
      }
      show();
      listed = listing;
    }
    const opening = new URLSearchParams({ id: state.get("doc"), query: state.get("q") ?? "" });
    const opened = state.has("doc") && (await ask("document", opening));
    if (turn === renders) {
      opened ? showDocument(opened) : element("reader").close();
    }
  } catch (error) {
    if (turn !== renders) {
      return;
    }
    if (listing !== listed) {
      ["status", "results", "terms"].forEach((id) => element(id).replaceChildren());
      element("more").hidden = element("map-view").hidden = true;
      listed = null;
    }
    report(error);
    checkStamp();
  }
}

function checkStamp() {
  if (about && !document.hidden) {
    ask("stamp").catch((error) => error instanceof Rebuilt && report(error));
  }
}

function followAddress() {
  element("query").value = address().get("q") ?? "";
  element("notice").hidden = true;
  render().then(checkStamp);
}

element("ask").onsubmit = (event) => {
  event.preventDefault();
  listed = null;
  go({ q: element("query").value.trim() || null, like: null, top: null, doc: null });
};
element("filters").onsubmit = (event) => event.preventDefault();
element("reader").onclose = () => address().has("doc") && !element("reader").open && go({ doc: null });
element("reader-like").onclick = () => go(similarTo(address().get("doc")));
addEventListener("popstate", followAddress);
addEventListener("pageshow", followAddress);
addEventListener("visibilitychange", checkStamp);
setInterval(checkStamp, POLL_MILLISECONDS);
