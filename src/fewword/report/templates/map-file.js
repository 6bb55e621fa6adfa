// The map as a file: it holds all the texts, and searches them by their words.
const data = JSON.parse(element("map").textContent);
const folded = (text) => text.normalize("NFD").replace(/(?<=\p{Script=Latin})\p{M}/gu, "").replaceAll("’", "'").toLowerCase();
const searched = data.texts.map((text, row) => folded([text, ...data.columns.map(([, cells]) => cells[row])].join("\n")));
const LETTER = "[\\p{Script=Latin}\\p{Script=Cyrillic}\\p{Script=Greek}\\p{N}]";
const escaped = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const typedWords = (text) => text.split(/\s+/).filter(Boolean);

function openRow(row) {
  const { id, title, ...cells } = Object.fromEntries(data.columns.map(([name, column]) => [name, column[row]]));
  const words = typedWords(element("find").value).map(escaped);
  const pieces = words.length ? data.texts[row].split(new RegExp(`(${words.join("|")})`, "iu")) : [data.texts[row]];
  const text = pieces.map((piece, number) => [piece, number % 2 === 1]);
  showDocument({ id, title, cells: Object.entries(cells).filter(([, cell]) => cell), sections: [{ text }] });
}

// A whole word counts for more than the start of one, and that for more than a part. Short texts come first.
function ranked(words) {
  const patterns = words.map(escaped).map((word) => [`(?<!${LETTER})${word}(?!${LETTER})`, `(?<!${LETTER})${word}`]);
  const tests = patterns.flat().map((pattern) => new RegExp(pattern, "u"));
  const rows = [...searched.keys()].filter((row) => words.every((word) => searched[row].includes(word)));
  const scores = new Map(rows.map((row) => [row, tests.filter((test) => test.test(searched[row])).length]));
  return rows.sort((one, other) => scores.get(other) - scores.get(one) || searched[one].length - searched[other].length);
}

function search() {
  const words = typedWords(folded(element("find").value));
  const rows = words.length ? ranked(words) : null;
  element("count").textContent = (rows ? `${rows.length.toLocaleString("en")} of ` : "") + counted(data.texts.length, "text");
  atlas.bringOut(rows);
}

const atlas = new TextMap(data, { open: openRow, wholeTexts: async (rows) => rows.map((row) => data.texts[row]) });
element("find").oninput = search;
addEventListener("pageshow", search); // After Back, the browser fills the box in again without an input event.
search();
