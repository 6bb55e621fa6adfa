// The review of classes: how a row's likeliest classes are drawn, and how one is chosen.
const MOST_OFFERED = 12;

function drawWord(row, place) {
  return make(row.words.includes(place) ? "mark" : "span", { className: "word" }, row.parts[2 * place + 1]);
}

// `chosen` holds one class, or nothing for none of them.
async function choose(chosen) {
  if (await save([chosen])) {
    await goOn();
  }
}

function drawChoices(row, addButton) {
  const [own] = row.marks[0];
  row.candidates.forEach(([number, chance], at) => {
    const button = addButton("label", `${at + 1} ${labels[number].label}`, () => choose([number]));
    button.title = `The model's score is ${chance.toFixed(2)}.`;
    button.ariaPressed = String(number === own);
  });
  addButton("label", "0 none of them", () => choose([])).ariaPressed = String(own === undefined);
  addButton("label", "Other…", openChooser);
}

function showClasses() {
  const words = element("class-name").value.toLowerCase().split(/[\s_]+/);
  const fitting = [...labels.keys()].filter((number) => words.every((word) => labels[number].label.toLowerCase().includes(word)));
  const buttons = fitting.sort((one, other) => labels[one].label.length - labels[other].label.length).slice(0, MOST_OFFERED).map((number) => {
    const onclick = () => {
      element("chooser").close();
      act(() => choose([number]));
    };
    return make("button", { onclick, dir: "auto" }, labels[number].label);
  });
  const others = fitting.length - buttons.length;
  element("classes").replaceChildren(...buttons, others ? `and ${others} more; type to narrow them` : "", fitting.length ? "" : "No class fits. To add one, train again with it in --labels.");
}

function openChooser() {
  element("class-name").value = "";
  showClasses();
  element("chooser").showModal();
}

element("class-name").oninput = showClasses;
element("class-name").onkeydown = (event) => {
  if (event.key === "Enter") {
    event.preventDefault();
    event.stopPropagation();
    element("classes").querySelector("button")?.click();
  }
};

function ownKeys() {
  const keys = { 0: () => choose([]), c: Object.assign(openChooser, { isAtOnce: true }) };
  for (let key = 1; key <= 9; key++) {
    keys[key] = () => rows[current].candidates[key - 1] && choose([rows[current].candidates[key - 1][0]]);
  }
  return keys;
}
