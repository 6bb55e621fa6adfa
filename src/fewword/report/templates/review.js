// The review page. A row is drawn only from what the server has confirmed.
// The script before this one gives `drawWord`, `drawChoices` and `ownKeys`.
const labels = [...element("pen").options].map((option) => option.dataset);
const { identity, language } = element("rows").dataset;
const FILTERS = ["find", "show", "label", "order"];
const remembered = JSON.parse(sessionStorage.getItem(identity) ?? "{}");
const undoable = remembered.undoable ?? [];
const redoable = [];
const untouchedMarks = new Map(); // by row: what it had before a person first changed a word
let earlierPages = []; // the numbers of each one's rows
let rows = [];
let later = 0; // how many rows come after this page
let current = 0; // the row, on this page, that the keys act on
let cursor = 0; // the word in that row
let isUntouched = true;
let downloads = 0;
let lastStatus = null;
let lastAction = Promise.resolve();

function filters() {
  const [find, show, label, order] = FILTERS.map((id) => element(id).value);
  return { find, show, label: Number(label), order };
}

function remember() {
  sessionStorage.setItem(identity, JSON.stringify({ filters: filters(), undoable: undoable.slice(-500) }));
  element("undo").disabled = undoable.length === 0;
}

function complain(message) {
  element("problem").textContent = message;
  element("problem").hidden = !message;
}

async function request(route, fields) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(fields) };
  const response = await fetch(`review/${route}`, fields && post).catch(() => {
    throw new Error("fewword does not answer. Start it again, and go on here.");
  });
  if (!response.ok) {
    throw new Error((await response.json()).message);
  }
  return response;
}

const ask = async (route, fields) => (await request(route, fields)).json();

// Actions take turns, so that each one sees what the one before it did, however fast the keys come.
function act(action) {
  lastAction = lastAction.then(action).catch((error) => {
    element("saved").textContent = "";
    complain(`That was not done, and not saved: ${error.message}`);
  });
}

// A click is for the row that was under the pointer. If that has left the page meanwhile, nothing is done.
function actOn(row, action, place = 0) {
  act(() => {
    const index = rows.findIndex((each) => each.row === row.row);
    if (index >= 0) {
      move(index, place);
      return action();
    }
  });
}

function drawVerdicts(row) {
  const verdicts = make("div", { className: "verdicts" });
  const addButton = (className, text, action) => {
    const onclick = (event) => event.detail < 2 && actOn(row, action); // A double click counts once.
    return verdicts.appendChild(make("button", { className, tabIndex: -1, onclick }, text));
  };
  drawChoices(row, addButton);
  addButton("accept", row.reviewed ? "✓ Reviewed" : "Accept", accept);
  addButton("skip", "Skip", goOn);
  return verdicts;
}

function markFound(text, parts) {
  const find = element("find").value.trim().toLowerCase();
  const lowered = parts.map((part) => part.toLowerCase());
  const hits = find ? [...lowered.join("").matchAll(new RegExp(find.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "g"))] : [];
  let start = 0;
  lowered.forEach((part, at) => {
    if (at % 2 && hits.some(({ index }) => index < start + part.length && index + find.length > start)) {
      text.children[(at - 1) / 2].classList.add("found");
    }
    start += part.length;
  });
}

function drawRow(row) {
  const words = row.parts.map((part, at) => (at % 2 ? drawWord(row, (at - 1) / 2) : part));
  const text = make("div", { className: "text", dir: "auto", lang: language }, ...words);
  markFound(text, row.parts);
  const drawn = make("article", { className: row.reviewed ? "row reviewed" : "row" });
  drawn.append(make("span", { className: "number" }, row.row + 1), text, drawVerdicts(row));
  if (Number.isInteger(row.rival)) {
    drawn.append(make("div", { className: "doubt" }, `This label looks wrong. The row is more like ${labels[row.rival].label}.`));
  }
  if (row.cells.length) {
    drawn.append(make("div", { className: "cells" }, ...row.cells.flatMap(([name, cell]) => [make("bdi", {}, `${name}: ${cell}`), "  "])));
  }
  drawn.onclick = (event) => event.target.matches("button, .word") || actOn(row, () => null);
  return drawn;
}

function moveTo(index, place, takesFocus = true) {
  if (!rows.length) {
    return;
  }
  current = Math.max(Math.min(index, rows.length - 1), 0);
  const drawn = [...element("rows").children];
  const words = drawn[current].querySelectorAll(".word");
  cursor = Math.max(Math.min(place, words.length - 1), 0);
  document.querySelector(".cursor")?.classList.remove("cursor");
  words[cursor].classList.add("cursor");
  drawn.forEach((each, at) => (each.tabIndex = at === current ? 0 : -1));
  if (takesFocus) {
    drawn[current].focus({ preventScroll: true });
    (drawn[current].offsetHeight < innerHeight / 2 ? drawn[current] : words[cursor]).scrollIntoView({ block: "nearest" });
  }
}

function move(index, place) {
  isUntouched = false;
  moveTo(index, place);
}

function drawPage(takesFocus) {
  element("rows").replaceChildren(...rows.map(drawRow));
  moveTo(current, cursor, takesFocus);
}

function emptyNote(matching) {
  const { find, show, label } = filters();
  if (matching) {
    return `That was the last row.${show === "open" ? ` You skipped ${matching}.` : ""}`;
  }
  return show === "open" && !find && label < 0 ? "All done: every row is reviewed." : "No rows match.";
}

// Shows the rows that follow the earlier pages, or else the very rows that are `wanted`.
async function load(takesFocus = true, wanted = null) {
  const seen = earlierPages.flat();
  const answer = await ask("rows", { ...filters(), seen, rows: wanted });
  ({ rows, later } = answer);
  element("previous").disabled = earlierPages.length === 0;
  element("next").disabled = later === 0;
  const range = `Rows ${seen.length + 1} to ${seen.length + rows.length} of ${(seen.length + rows.length + later).toLocaleString("en")}`;
  element("matching").textContent = rows.length ? range : emptyNote(answer.matching);
  drawPage(takesFocus);
  remember();
}

const rowNumbers = () => rows.map(({ row }) => row);
const hasFocus = () => Boolean(document.activeElement.closest(".row"));

function turnTo(pages, takesFocus, wanted) {
  earlierPages = pages;
  current = cursor = 0;
  isUntouched = true;
  return load(takesFocus, wanted);
}

const nextPage = () => rows.length && turnTo([...earlierPages, rowNumbers()], true);
const previousPage = () => earlierPages.length && turnTo(earlierPages.slice(0, -1), true, earlierPages.at(-1));
const goOn = () => (current === rows.length - 1 ? nextPage() : move(current + 1, 0));

// Gives the row as it now is, or null if it had been changed elsewhere.
async function send(change) {
  element("saved").textContent = "Saving…";
  const { saved, row } = await ask("change", change);
  if (!rowNumbers().includes(row.row)) {
    rows.unshift(row);
  }
  const isCopy = (other) => other.parts.join("") === row.parts.join("");
  rows = rows.map((other) => (isCopy(other) ? { ...row, row: other.row, cells: other.cells } : other));
  current = rowNumbers().indexOf(row.row);
  isUntouched = false;
  drawPage(true);
  element("saved").textContent = saved ? "Saved" : "";
  complain(saved ? "" : "Not saved: this row was changed in another tab. It now shows that change.");
  return saved ? row : null;
}

async function save(marks) {
  const before = rows[current];
  const after = await send({ row: before.row, marks, revision: before.revision });
  if (after && after.revision !== before.revision) {
    undoable.push({ row: before.row, marks: before.reviewed ? before.marks : null, revision: after.revision, other: marks });
    redoable.length = 0;
    remember();
  }
  return after;
}

async function accept() {
  untouchedMarks.delete(rows[current].row);
  if (await save(rows[current].marks)) {
    await goOn();
  }
}

// Applies the last step of one stack, and puts its opposite on the other.
async function replay(from, to) {
  if (from.length) {
    const { other, ...change } = from.at(-1);
    const after = await send(change);
    from.pop();
    if (after) {
      to.push({ row: change.row, marks: other, revision: after.revision, other: change.marks });
    }
    remember();
  }
}

const undo = () => replay(undoable, redoable);
const redo = () => replay(redoable, undoable);

function setText(id, text) {
  if (element(id).textContent !== text) {
    element(id).textContent = text;
  }
}

function showStatus(status) {
  const { total, scored, corrections, doubted, retraining, models, in_use: inUse } = status;
  if (status.identity !== identity) {
    return location.reload();
  }
  const scoring = scored < total ? `; scoring, ${Math.floor((100 * scored) / total)}%` : "";
  const doubts = doubted ? `; ${counted(doubted, "label")} may be wrong` : "";
  setText("counts", `${corrections} reviewed, ${counted(total, "row")}${doubts}${scoring}`);
  const isRunning = retraining.state === "running";
  element("training").hidden = retraining.state === "idle" && !downloads;
  element("progress").hidden = !isRunning && !downloads;
  element("progress").value = retraining.progress ?? scored / total;
  element("retrain").disabled = element("model").disabled = isRunning;
  setText("training-text", isRunning ? `${retraining.step}…` : downloads ? "Preparing the download…" : (retraining.message ?? ""));
  if (models.length !== lastStatus?.models.length || inUse !== lastStatus.in_use) {
    element("model").replaceChildren(...models.map(({ name, score }) => new Option(`${name} (${score})`)));
    element("model").selectedIndex = inUse;
  }
  const hasNewModel = lastStatus && inUse !== lastStatus.in_use;
  const hasNewOrder = lastStatus && scored === total && lastStatus.scored < total;
  if (hasNewModel || hasNewOrder) {
    // The rows never move under a person who has begun on them, but they do take a new model's marks.
    act(() => (isUntouched && !earlierPages.length ? load(hasFocus()) : hasNewModel && load(hasFocus(), rowNumbers())));
  }
  lastStatus = status;
}

async function retrain() {
  showStatus(await ask("retrain", {}));
  isUntouched = true;
}

async function download(format) {
  const chosen = element("filtered").checked ? { ...filters(), filtered: true } : {};
  downloads++;
  try {
    const response = await request(`sheet?${new URLSearchParams({ format, ...chosen })}`);
    const name = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
    make("a", { href: URL.createObjectURL(await response.blob()), download: name }).click();
  } catch (error) {
    complain(`Not downloaded: ${error.message}`);
  }
  downloads--;
}

async function poll() {
  await ask("status").then(showStatus, () => setText("counts", "fewword does not answer."));
  setTimeout(poll, 300);
}

const ROW_KEYS = { ArrowDown: () => move(current + 1, 0), ArrowUp: () => move(current - 1, 0), Enter: accept, s: goOn, ...ownKeys() };
const PAGE_KEYS = { u: undo, y: redo, n: () => later && nextPage(), p: previousPage, r: retrain };

document.addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  let action = null;
  if (event.target.closest("dialog")) {
    return;
  }
  if (event.target.matches("input, select")) {
    const leaves = key === "Escape" || (key === "Enter" && event.target.id === "find");
    action = leaves && (() => moveTo(current, cursor));
    if (leaves) {
      event.target.blur(); // The next key must not land in the box while the action waits its turn.
    }
  } else if (event.ctrlKey || event.metaKey || event.altKey) {
    action = { z: event.shiftKey ? redo : undo, y: redo }[key];
  } else if (key === "/") {
    event.preventDefault();
    element("find").select();
  } else if (ROW_KEYS[key]?.isAtOnce && rows.length) {
    event.preventDefault();
    ROW_KEYS[key](); // The keys that follow are for what it opens.
  } else {
    const pressesControl = event.target.matches("header *, .bar *") && [" ", "Enter"].includes(key);
    action = PAGE_KEYS[key] ?? (ROW_KEYS[key] && !pressesControl && (() => rows.length && ROW_KEYS[key]()));
  }
  if (action) {
    event.preventDefault();
    act(action);
  }
});

for (const id of FILTERS) {
  element(id).value = remembered.filters?.[id] ?? element(id).options?.[0].value ?? "";
  element(id).addEventListener("input", () => act(() => turnTo([], false)));
}
for (const [id, action] of Object.entries({ undo, retrain, next: nextPage, previous: previousPage })) {
  element(id).addEventListener("click", () => act(action));
}
for (const link of document.querySelectorAll("[data-format]")) {
  link.onclick = (event) => {
    event.preventDefault();
    lastAction.then(() => download(link.dataset.format));
  };
}
element("model").onchange = ({ target }) => act(async () => showStatus(await ask("use", { number: target.selectedIndex })));
act(() => load());
poll();
