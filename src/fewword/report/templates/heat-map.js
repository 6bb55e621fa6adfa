// Sorts and filters a heat map, and shows one page of it. Each row is HTML in which the user's text is already escaped.
const element = (id) => document.getElementById(id);
const pageRows = element("rows").rows.length;
const escapes = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&nbsp;": "\u00a0" };

// Case, accents, invisible characters, and the shapes of quotes and dashes make no difference to a search.
function folded(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f\p{Cf}]/gu, "").normalize();
  return plain.replace(/[‘’ʼ`′]/g, "'").replace(/[“”„]/g, '"').replace(/[\p{Pd}−]/gu, "-").replaceAll("ß", "ss").replaceAll("ς", "σ");
}

function parseRow(html) {
  const scores = html.match(/data-scores="([^"]*)"/)[1].split(" ").map(Number);
  const cells = html.match(/<div class="cells">.*?<\/div>/s)?.[0] ?? "";
  const ownClass = html.match(/^\s*<tr [^>]*data-class="(-?\d+)"/)?.[1];
  const cell = html.slice(html.indexOf('<td class="text"'));
  const label = html.match(/<td class="class"><bdi>(.*?)<\/bdi>/s)?.[1] ?? "";
  const text = `${cells} ${label} ${cell}`.replace(/<[^>]*>/g, "").replace(/&[#\w]+;/g, (code) => escapes[code]);
  return { html, scores, ownClass, text: folded(text), isMarked: cell.includes("<mark") };
}

// A word comes in the colour of its best label. This shades it for the label that is chosen instead.
function shadeFor(option) {
  for (const word of element("rows").querySelectorAll("[data-labels]")) {
    const [score, isMarked] = JSON.parse(word.dataset.labels)[option.value];
    const shaded = document.createElement(isMarked ? "mark" : "span");
    const opacity = Math.floor(score ** 2 * 230).toString(16).padStart(2, "0");
    shaded.textContent = word.textContent;
    shaded.title = `${option.dataset.name} ${score.toFixed(2)}`;
    shaded.style.background = option.dataset.colour + opacity;
    word.replaceWith(shaded);
  }
}

const allHtml = element("all-rows")?.textContent ?? element("rows").innerHTML;
const allRows = allHtml.split("</tr>").slice(0, -1).map(parseRow);
let chosenRows = allRows;

function showPage(wanted) {
  const pages = Math.max(Math.ceil(chosenRows.length / pageRows), 1);
  const page = Math.min(Math.max(Math.floor(wanted) || 1, 1), pages);
  const rows = chosenRows.slice((page - 1) * pageRows, page * pageRows);
  element("rows").innerHTML = rows.map((row) => `${row.html}</tr>`).join("");
  if (element("label").value !== "") {
    shadeFor(element("label").selectedOptions[0]);
  }
  element("page").value = page;
  element("previous").disabled = page === 1;
  element("next").disabled = page === pages;
  element("status").textContent = `Page ${page} of ${pages}: ${chosenRows.length} of ${allRows.length} rows`;
}

function turnTo(page) {
  showPage(page);
  window.scrollTo(0, 0);
}

function chooseRows() {
  const words = folded(element("find").value).split(/\s+/);
  const onlyMarked = element("marked").checked;
  const label = element("order").value;
  chosenRows = allRows.filter((row) => words.every((word) => row.text.includes(word)) && (row.isMarked || !onlyMarked));
  const flagged = element("label").value;
  if (flagged !== "") {
    chosenRows = chosenRows.filter((row) => (row.ownClass ? row.ownClass === flagged : row.scores[flagged] > 0.5));
  }
  if (label !== "") {
    chosenRows.sort((first, second) => second.scores[label] - first.scores[label]);
  }
}

for (const id of ["find", "order", "label", "marked"]) {
  element(id).addEventListener("input", () => {
    chooseRows();
    turnTo(1);
  });
}
element("page").addEventListener("change", () => turnTo(Number(element("page").value)));
element("previous").addEventListener("click", () => turnTo(Number(element("page").value) - 1));
element("next").addEventListener("click", () => turnTo(Number(element("page").value) + 1));
new ResizeObserver(() => {
  document.body.style.setProperty("--controls-height", `${element("controls").offsetHeight}px`);
}).observe(element("controls"));
// After Back, the browser fills the controls in again without an event. It has done so by the time of this one.
addEventListener("pageshow", () => {
  chooseRows();
  showPage(Number(element("page").value));
});
