// The map. The dots are drawn on a canvas, and a user's text is never parsed as HTML.
const element = (id) => document.getElementById(id);
const { texts, xs, ys, regions, colouring, cells, column } = JSON.parse(element("map").textContent);
const canvas = document.querySelector("canvas");
const pen = canvas.getContext("2d");
const NAMED = ["#4269d0", "#efb118", "#ff725c", "#6cc5b0", "#3ca951", "#ff8ab7", "#a463f2", "#97bbf5", "#9c6b4e", "#1b6d6a", "#b3243a", "#7a8a22"];
const ORDERED = ["#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743", "#e8cf1d"];
const OTHER = "#9498a0";
const FADED = "#e6e9ed";
const LISTED = 50;
const SHOWN_CHARACTERS = 600;
const lowered = texts.map((text) => text.normalize().toLowerCase());
const everyRow = texts.map((_, row) => row);
const WHOLE = { x: 0.5, y: 0.5, zoom: 1 };
let view = { ...WHOLE }; // the place in the middle of the screen, and the magnification
let matches = everyRow;
let rowsByStep = [];
let isDrawDue = false;
let dragged = null;

function colourOf(step) {
  const isOther = colouring.key.length && step === colouring.key.length;
  return isOther ? OTHER : (colouring.isOrdered ? ORDERED : NAMED)[step];
}

function frame() {
  const { clientWidth: width, clientHeight: height } = canvas;
  const scale = 0.92 * Math.min(width, height) * view.zoom;
  return { width, height, scale, left: width / 2 - view.x * scale, top: height / 2 - view.y * scale };
}

function drawDots(rows, colour, size, { width, height, scale, left, top }) {
  pen.fillStyle = colour;
  for (const row of rows) {
    const x = left + xs[row] * scale;
    const y = top + ys[row] * scale;
    if (x > 0 && y > 0 && x < width && y < height) {
      pen.fillRect(x - size / 2, y - size / 2, size, size);
    }
  }
}

// Smaller regions are named as the zoom grows. A name that would cover another is left out.
function drawNames({ width, height, scale, left, top }) {
  const depth = Math.min(Math.max(Math.floor(Math.log2(view.zoom) / 1.2), 0), regions.length - 1);
  const placed = [];
  const labels = [];
  for (const { name, place } of regions[depth]) {
    const box = { x: left + place[0] * scale, y: top + place[1] * scale, half: 4 * name.length };
    const covers = placed.some((other) => Math.abs(other.x - box.x) < other.half + box.half && Math.abs(other.y - box.y) < 20);
    if (!covers && box.x > 0 && box.y > 0 && box.x < width && box.y < height) {
      const label = Object.assign(document.createElement("div"), { className: "region", textContent: name, dir: "auto" });
      Object.assign(label.style, { left: `${box.x}px`, top: `${box.y}px` });
      placed.push(box);
      labels.push(label);
    }
  }
  element("regions").replaceChildren(...labels);
}

function draw() {
  isDrawDue = false;
  const now = frame();
  canvas.width = now.width * devicePixelRatio;
  canvas.height = now.height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const sizeFor = (count) => Math.min(Math.max(200 * Math.sqrt(view.zoom / count), 1.5), 8);
  if (matches !== everyRow) {
    drawDots(everyRow, FADED, sizeFor(texts.length), now);
  }
  rowsByStep.forEach((rows, step) => drawDots(rows, colourOf(step), sizeFor(matches.length), now));
  drawNames(now);
}

function look(change) {
  view = { ...view, ...change };
  if (!isDrawDue) {
    isDrawDue = true;
    requestAnimationFrame(draw);
  }
}

// The place under the point (x, y) of the screen stays there.
function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const { scale, left, top } = frame();
  const zoom = Math.min(Math.max(view.zoom * factor, 0.5), 500);
  const kept = view.zoom / zoom;
  const [placeX, placeY] = [(x - left) / scale, (y - top) / scale];
  element("tip").hidden = true;
  look({ x: placeX + (view.x - placeX) * kept, y: placeY + (view.y - placeY) * kept, zoom });
}

function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

function showTip(row) {
  const { width, height, scale, left, top } = frame();
  const tip = element("tip");
  tip.textContent = shortened(texts[row], SHOWN_CHARACTERS) + (cells ? `\n${column}: ${cells[row]}` : "");
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(Math.min(left + xs[row] * scale + 12, width - tip.offsetWidth - 4), 0)}px`;
  tip.style.top = `${Math.max(Math.min(top + ys[row] * scale + 12, height - tip.offsetHeight - 4), 0)}px`;
}

function pointAt(x, y) {
  const { scale, left, top } = frame();
  let nearest = null;
  let least = 14 ** 2;
  for (const row of matches) {
    const distance = (left + xs[row] * scale - x) ** 2 + (top + ys[row] * scale - y) ** 2;
    if (distance < least) {
      [nearest, least] = [row, distance];
    }
  }
  element("tip").hidden = true;
  if (nearest !== null) {
    showTip(nearest);
  }
}

function listItem(...parts) {
  const item = document.createElement("li");
  item.append(...parts);
  return item;
}

function matchButton(row) {
  const button = Object.assign(document.createElement("button"), { textContent: shortened(texts[row], 140), dir: "auto" });
  button.onclick = () => {
    look({ x: xs[row], y: ys[row], zoom: Math.max(view.zoom, 6) });
    showTip(row);
  };
  return button;
}

function search() {
  const words = element("find").value.normalize().toLowerCase().split(/\s+/).filter(Boolean);
  matches = words.length ? everyRow.filter((row) => words.every((word) => lowered[row].includes(word))) : everyRow;
  rowsByStep = [];
  matches.forEach((row) => (rowsByStep[colouring.steps[row]] ??= []).push(row));
  const total = `${texts.length.toLocaleString("en")} texts`;
  element("count").textContent = words.length ? `${matches.length.toLocaleString("en")} of ${total}` : total;
  const listed = words.length ? matches.slice(0, LISTED) : [];
  element("matches").replaceChildren(...listed.map((row) => listItem(matchButton(row))));
  look({});
}

const hasOthers = colouring.key.length && colouring.steps.includes(colouring.key.length);
[...colouring.key, ...(hasOthers ? [colouring.other] : [])].forEach((name, step) => {
  const dot = document.createElement("span");
  dot.style.background = colourOf(step);
  element("key").append(listItem(dot, name));
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)), event.offsetX, event.offsetY);
});
canvas.onpointerdown = (event) => {
  dragged = { ...view, fromX: event.clientX, fromY: event.clientY };
  canvas.setPointerCapture(event.pointerId);
  pointAt(event.offsetX, event.offsetY);
};
canvas.onpointerup = () => (dragged = null);
canvas.onpointermove = (event) => {
  if (!dragged) {
    return pointAt(event.offsetX, event.offsetY);
  }
  const { scale } = frame();
  element("tip").hidden = true;
  look({ x: dragged.x - (event.clientX - dragged.fromX) / scale, y: dragged.y - (event.clientY - dragged.fromY) / scale });
};
element("in").onclick = () => zoomBy(1.6);
element("out").onclick = () => zoomBy(1 / 1.6);
element("whole").onclick = () => look(WHOLE);
element("find").oninput = search;
addEventListener("resize", () => look({}));
addEventListener("pageshow", search); // After Back, the browser fills the box in again without an input event.
search();
