const [query, kind, explained, tally] = ["find", "kind", "explained", "status"].map((id) => document.getElementById(id));
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

const entries = [...document.querySelectorAll("article")].map((element) => {
  const forms = JSON.parse(element.dataset.forms);
  const words = folded([...forms, element.dataset.means ?? ""].join("\n"));
  return { element, forms, words };
});

function markTerm({ element, forms }) {
  const escaped = [...forms].sort((a, b) => b.length - a.length).map((form) => form.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const letter = "[\\p{Script=Latin}\\p{Script=Cyrillic}\\p{Script=Greek}]";
  const pattern = new RegExp(`(?<!${letter})(${escaped.join("|")})(?!${letter})`, "u");
  for (const example of element.querySelectorAll(".example")) {
    const parts = example.textContent.split(pattern);
    const marked = (part) => Object.assign(document.createElement("mark"), { textContent: part });
    example.replaceChildren(...parts.map((part, at) => (at % 2 ? marked(part) : part)));
  }
}

// Marking thousands of entries at once would hold the page up, so each is marked as it comes into view.
const entryOf = new Map(entries.map((entry) => [entry.element, entry]));
const watcher = new IntersectionObserver((changes) => {
  for (const { target } of changes.filter((change) => change.isIntersecting)) {
    markTerm(entryOf.get(target));
    watcher.unobserve(target);
  }
});
entries.forEach(({ element }) => watcher.observe(element));

function show() {
  const wanted = folded(query.value);
  const fits = ({ element, words }) =>
    words.includes(wanted) &&
    (!kind.value || element.dataset.kind === kind.value) &&
    (!explained.checked || "means" in element.dataset);
  const isExact = ({ forms }) => Boolean(wanted) && forms.some((form) => folded(form) === wanted);
  const shown = entries.filter(fits).sort((a, b) => isExact(b) - isExact(a));
  document.querySelector("main").replaceChildren(...shown.map((entry) => entry.element));
  tally.textContent = `${shown.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")} entries`;
}

for (const control of [query, kind, explained]) control.addEventListener("input", show);
show();
