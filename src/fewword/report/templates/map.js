// The map. Texts in one place share a dot, whose size and colours show what it holds.
const NAMED = ["#4269d0", "#efb118", "#ff725c", "#6cc5b0", "#3ca951", "#ff8ab7", "#a463f2", "#97bbf5", "#9c6b4e", "#1b6d6a", "#b3243a", "#7a8a22"];
const ORDERED = ["#440154", "#482475", "#414487", "#355f8d", "#2a788e", "#21918c", "#22a884", "#44bf70", "#7ad151", "#b5d626", "#e8cf1d"];
const OTHER = "#9498a0";
const FADED = "#e6e9ed";
const WHOLE = { x: 0.5, y: 0.5, zoom: 1 }; // the place in the middle of the screen, and the magnification
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CLICK = 5; // A pointer that moves fewer pixels than this has clicked.

function grouped(rows, keyOf) {
  const groups = new Map();
  rows.forEach((row) => groups.get(keyOf(row))?.push(row) ?? groups.set(keyOf(row), [row]));
  return groups;
}

// By the even-odd rule.
function isInside([x, y], outline) {
  let inside = false;
  outline.forEach(([x1, y1], at) => {
    const [x2, y2] = outline.at(at - 1);
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) {
      inside = !inside;
    }
  });
  return inside;
}

class TextMap {
  // `actions` has `open(row)` and `wholeTexts(rows)`, and may have `recolour(name)`.
  constructor(data, actions) {
    Object.assign(this, { data, actions, view: { ...WHOLE }, outline: null, canvas: document.querySelector("canvas") });
    this.everyRow = [...data.texts.keys()];
    this.matches = this.everyRow;
    this.table = new ChosenTable(data, actions);
    this.topicNames = data.regions[0].map(({ name }, number) => name || `topic ${number + 1}`);
    this.colourings = [{ name: "", key: this.topicNames, steps: data.topics }, ...data.colourings];
    element("colour").replaceChildren(...this.colourings.map(({ name }) => new Option(name || "by topic", name)));
    this.listen();
    this.colourBy(data.colour ?? "");
  }

  colourOf(step) {
    const { key, isOrdered } = this.colouring;
    if (step === key.length) {
      return OTHER;
    }
    return isOrdered ? ORDERED[Math.round((step * (ORDERED.length - 1)) / Math.max(key.length - 1, 1))] : NAMED[step];
  }

  colourBy(name) {
    this.colouring = this.colourings.find((each) => each.name === name) ?? this.colourings[0];
    element("colour").value = this.colouring.name;
    const { key, other, steps } = this.colouring;
    const items = [...key, ...(steps.includes(key.length) ? [other] : [])].map((label, step) => {
      return make("li", {}, make("span", { style: `background: ${this.colourOf(step)}` }), label);
    });
    element("key").replaceChildren(...items);
    this.arrange();
  }

  // `rows` are a search's matches, the best first. With null, all texts are shown alike.
  bringOut(rows) {
    this.matches = rows ?? this.everyRow;
    this.table.show(rows, "found");
    this.arrange();
  }

  choose(rows, caption) {
    this.table.show(rows, caption);
    element("chosen-count").focus();
  }

  arrange() {
    const { xs, ys, topics } = this.data;
    const stepOf = (row) => this.colouring.steps[row];
    this.dots = [...grouped(this.matches, (row) => `${xs[row]} ${ys[row]}`).values()];
    this.singles = grouped(this.dots.filter((rows) => rows.length === 1).flat(), stepOf);
    this.stacks = this.dots.filter((rows) => rows.length > 1).map((rows) => ({ rows, shares: grouped(rows, stepOf) }));
    const byTopic = grouped(this.matches, (row) => topics[row]);
    const items = this.topicNames.map((name, topic) => {
      const rows = byTopic.get(topic) ?? [];
      const onclick = () => this.choose(rows, `in “${name}”`);
      return make("li", {}, make("button", { className: "link", dir: "auto", onclick }, `${name} (${rows.length.toLocaleString("en")})`));
    });
    element("topics").replaceChildren(...items);
    this.look({});
  }

  frame() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const scale = 0.92 * Math.min(width, height) * this.view.zoom;
    const [left, top] = [width / 2 - this.view.x * scale, height / 2 - this.view.y * scale];
    const pointOf = (row) => [left + this.data.xs[row] * scale, top + this.data.ys[row] * scale];
    const isInView = ([x, y]) => x > 0 && y > 0 && x < width && y < height;
    return { width, height, scale, left, top, pointOf, isInView };
  }

  look(change) {
    Object.assign(this.view, change);
    this.dueFrame ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    this.dueFrame = null;
    const frame = this.frame();
    this.canvas.width = frame.width * devicePixelRatio;
    this.canvas.height = frame.height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const sizeFor = (count) => Math.min(Math.max(200 * Math.sqrt(this.view.zoom / count), 1.5), 8);
    const drawSquares = (rows, colour, size) => {
      pen.fillStyle = colour;
      rows.map(frame.pointOf).filter(frame.isInView).forEach(([x, y]) => pen.fillRect(x - size / 2, y - size / 2, size, size));
    };
    if (this.matches !== this.everyRow) {
      drawSquares(this.everyRow, FADED, sizeFor(this.everyRow.length));
    }
    const size = sizeFor(this.matches.length);
    this.singles.forEach((rows, step) => drawSquares(rows, this.colourOf(step), size));
    this.stacks.forEach((stack) => this.drawPie(pen, frame.pointOf(stack.rows[0]), size, stack));
    if (this.outline) {
      pen.beginPath();
      this.outline.forEach((point) => pen.lineTo(...point));
      pen.closePath();
      pen.stroke();
    }
    this.drawNames(frame);
  }

  drawPie(pen, [x, y], size, { rows, shares }) {
    const radius = Math.min(size * Math.sqrt(rows.length / Math.PI), 30);
    let angle = 0;
    shares.forEach((own, step) => {
      const start = angle;
      angle += (2 * Math.PI * own.length) / rows.length;
      pen.fillStyle = this.colourOf(step);
      pen.beginPath();
      pen.moveTo(x, y);
      pen.arc(x, y, radius, start, angle);
      pen.fill();
    });
  }

  // Smaller regions are named as the zoom grows. A name that would cover another is left out.
  drawNames({ scale, left, top, isInView }) {
    const { regions } = this.data;
    const depth = Math.min(Math.max(Math.floor(Math.log2(this.view.zoom) / 1.2), 0), regions.length - 1);
    const placed = [];
    for (const { name, place } of regions[depth]) {
      const box = { name, x: left + place[0] * scale, y: top + place[1] * scale, half: 4 * name.length };
      const covers = placed.some((other) => Math.abs(other.x - box.x) < other.half + box.half && Math.abs(other.y - box.y) < 20);
      if (name && !covers && isInView([box.x, box.y])) {
        placed.push(box);
      }
    }
    const label = ({ name, x, y }) => make("div", { className: "region", dir: "auto", style: `left: ${x}px; top: ${y}px` }, name);
    element("regions").replaceChildren(...placed.map(label));
  }

  // The place under the point (x, y) of the screen stays there.
  zoomBy(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const { scale, left, top } = this.frame();
    const zoom = Math.min(Math.max(this.view.zoom * factor, 0.5), 500);
    const kept = this.view.zoom / zoom;
    const [placeX, placeY] = [(x - left) / scale, (y - top) / scale];
    element("tip").hidden = true;
    this.look({ x: placeX + (this.view.x - placeX) * kept, y: placeY + (this.view.y - placeY) * kept, zoom });
  }

  // The rows of the nearest dot, if one is near.
  dotAt(x, y) {
    const { pointOf } = this.frame();
    let [nearest, least] = [null, 14];
    for (const rows of this.dots) {
      const [dotX, dotY] = pointOf(rows[0]);
      const distance = Math.hypot(dotX - x, dotY - y);
      if (distance < least) {
        [nearest, least] = [rows, distance];
      }
    }
    return nearest;
  }

  showTip(x, y) {
    const rows = this.dotAt(x, y);
    const tip = element("tip");
    tip.hidden = !rows;
    if (!rows) {
      return;
    }
    const { name, key, other, steps } = this.colouring;
    const shares = [...grouped(rows, (row) => key[steps[row]] ?? other)];
    const labels = shares.map(([label, own]) => (rows.length > 1 ? `${label} ${own.length}` : label));
    const count = rows.length > 1 ? `${counted(rows.length, "text")}\n` : "";
    tip.textContent = count + shortened(this.data.texts[rows[0]], 280) + (name && `\n${name}: ${labels.join(", ")}`);
    tip.style.left = "0";
    tip.style.left = `${Math.max(Math.min(x + 12, this.canvas.clientWidth - tip.offsetWidth - 4), 0)}px`;
    tip.style.top = `${Math.max(Math.min(y + 12, this.canvas.clientHeight - tip.offsetHeight - 4), 0)}px`;
  }

  move(event) {
    if (!this.pressed) {
      return this.showTip(event.offsetX, event.offsetY);
    }
    const [dx, dy] = [event.offsetX - this.pressed.fromX, event.offsetY - this.pressed.fromY];
    this.pressed.hasMoved ||= Math.hypot(dx, dy) > CLICK;
    element("tip").hidden = true;
    this.outline?.push([event.offsetX, event.offsetY]);
    const { scale } = this.frame();
    this.look(this.outline ? {} : { x: this.pressed.x - dx / scale, y: this.pressed.y - dy / scale });
  }

  release(event) {
    const { pressed, outline } = this;
    this.pressed = this.outline = null;
    this.look({});
    const rows = pressed && !pressed.hasMoved && this.dotAt(event.offsetX, event.offsetY);
    if (rows) {
      return rows.length > 1 ? this.choose(rows, "in this dot") : this.actions.open(rows[0]);
    }
    if (outline && pressed.hasMoved) {
      const { pointOf } = this.frame();
      this.choose(this.matches.filter((row) => isInside(pointOf(row), outline)), "in the lasso");
    }
  }

  press(event) {
    const { scale, pointOf, isInView } = this.frame();
    if (ARROWS[event.key] && !event.altKey) {
      event.preventDefault();
      const [dx, dy] = ARROWS[event.key];
      this.look({ x: this.view.x + (60 * dx) / scale, y: this.view.y + (60 * dy) / scale });
    } else if (event.key === "Enter") {
      this.choose(this.matches.filter((row) => isInView(pointOf(row))), "in view");
    }
  }

  listen() {
    const lasso = element("lasso");
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)), event.offsetX, event.offsetY);
    };
    this.canvas.onpointerdown = (event) => {
      this.pressed = { ...this.view, fromX: event.offsetX, fromY: event.offsetY };
      this.outline = event.shiftKey || lasso.ariaPressed === "true" ? [[event.offsetX, event.offsetY]] : null;
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => this.move(event);
    this.canvas.onpointerup = (event) => this.release(event);
    this.canvas.onpointerleave = () => (element("tip").hidden = true);
    this.canvas.onkeydown = (event) => this.press(event);
    lasso.onclick = () => (lasso.ariaPressed = String(lasso.ariaPressed !== "true"));
    element("in").onclick = () => this.zoomBy(1.6);
    element("out").onclick = () => this.zoomBy(1 / 1.6);
    element("whole").onclick = () => this.look(WHOLE);
    element("colour").onchange = ({ target }) => {
      this.colourBy(target.value);
      this.actions.recolour?.(target.value);
    };
    window.onresize = () => this.look({});
  }
}
