// The review of marked words: how a row's words and labels are drawn, and what changes them.
let dragStart = null;

function drawWord(row, place) {
  const own = labels.filter((_, label) => row.marks[label].includes(place));
  const word = make(own.length ? "mark" : "span", { className: "word" }, row.parts[2 * place + 1]);
  if (own.length) {
    word.style.background = `linear-gradient(${own.map(({ colour }) => `${colour}99, ${colour}99`).join()})`;
    word.title = own.map(({ label }) => label).join(", ");
  }
  word.onmousedown = (event) => (dragStart = event.button === 0 ? { row: row.row, place } : null);
  word.onmouseup = () => {
    const start = dragStart;
    dragStart = null;
    if (start?.row === row.row) {
      getSelection().removeAllRanges();
      actOn(row, () => toggleWords(Math.min(start.place, place), Math.max(start.place, place)), place);
    }
  };
  return word;
}

function drawChoices(row, addButton) {
  labels.forEach(({ label, colour }, at) => {
    const isOn = row.marks[at].length > 0;
    const button = addButton("label", `${label}: ${isOn ? "yes" : "no"}`, () => toggleLabel(at));
    button.title = `The model's score is ${row.scores[at].toFixed(2)}.`;
    button.style.background = isOn ? `${colour}99` : "";
    button.ariaPressed = String(isOn);
  });
}

// A change that only takes back the changes before it leaves the row as unreviewed as it was.
function saveMarks(marks) {
  const row = rows[current];
  const text = JSON.stringify(marks.map((places) => places.toSorted((one, other) => one - other)));
  if (!row.reviewed) {
    untouchedMarks.set(row.row, JSON.stringify(row.marks));
  }
  return save(untouchedMarks.get(row.row) === text ? null : marks);
}

// The words are cleared if all have the pen's label. Otherwise they get it, in place of any other.
function toggleWords(first, last) {
  const pen = Number(element("pen").value);
  const chosen = Array.from({ length: last - first + 1 }, (_, step) => first + step);
  const { marks } = rows[current];
  const added = chosen.every((place) => marks[pen].includes(place)) ? [] : chosen;
  return saveMarks(marks.map((places, label) => [...places.filter((place) => place < first || place > last), ...(label === pen ? added : [])]));
}

// A row has a label when one of its words does. So giving it the label marks its strongest word.
function toggleLabel(label) {
  const { marks, strongest } = rows[current];
  return save(marks.with(label, marks[label].length ? [] : [strongest[label]]));
}

// In Arabic or Hebrew, the word to the right is the one before.
function rightwards() {
  return element("rows").children[current].querySelector(".text").matches(":dir(rtl)") ? -1 : 1;
}

function ownKeys() {
  const keys = {
    ArrowRight: () => move(current, cursor + rightwards()),
    ArrowLeft: () => move(current, cursor - rightwards()),
    " ": () => toggleWords(cursor, cursor),
    l: () => (element("pen").selectedIndex = (element("pen").selectedIndex + 1) % labels.length),
  };
  labels.slice(0, 9).forEach((_, at) => (keys[at + 1] = () => toggleLabel(at)));
  return keys;
}
