// The reader: a dialog that shows a whole document.
function markedText(parts) {
  return parts.map(([text, isMarked]) => (isMarked ? make("mark", {}, text) : text));
}

function definitions(pairs) {
  return pairs.flatMap(([name, value]) => [make("dt", { dir: "auto" }, name), make("dd", { dir: "auto" }, value)]);
}

// Fills the reader with a whole document, and opens it at its first mark.
function showDocument({ id, title, cells, sections, terms = [] }) {
  element("reader-title").textContent = title || id;
  element("reader-cells").replaceChildren(...definitions([["id", id], ...cells]));
  element("reader-terms").replaceChildren(...definitions(terms.map(({ term, means }) => [term, means])));
  const paragraphs = sections.flatMap(({ place, text }, number) => {
    const isNewPlace = place && place !== sections[number - 1]?.place;
    const paragraph = make("p", { dir: "auto" }, ...markedText(text));
    return isNewPlace ? [make("h3", { dir: "auto" }, place), paragraph] : [paragraph];
  });
  element("reader-text").replaceChildren(...paragraphs);
  if (!element("reader").open) {
    element("reader").showModal();
  }
  element("reader").scrollTop = 0;
  element("reader-text").querySelector("mark")?.scrollIntoView({ block: "center" });
}
