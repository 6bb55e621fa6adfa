// The table under the map: the texts that were chosen, and their download.
const ROWS_A_STEP = 50;
const shortened = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

// A spreadsheet would run a cell that starts like a formula.
function csvCell(cell) {
  const isFormula = /^[=+\-@\t\r]/.test(cell) && Number.isNaN(Number(cell));
  return `"${isFormula ? "'" : ""}${cell.replaceAll('"', '""')}"`;
}

class ChosenTable {
  constructor({ texts, columns }, { open, wholeTexts }) {
    Object.assign(this, { texts, columns, open, wholeTexts });
    const names = ["text", ...columns.map(([name]) => name)];
    element("chosen").querySelector("thead").replaceChildren(make("tr", {}, ...names.map((name) => make("th", {}, name))));
    this.body = element("chosen").querySelector("tbody");
    element("more-rows").onclick = () => this.showMore()?.querySelector("button").focus();
    element("download").onclick = () => this.download(names);
  }

  show(rows, caption) {
    this.rows = rows ?? [];
    this.caption = caption;
    element("chosen").hidden = !rows;
    this.body.replaceChildren();
    this.showMore();
  }

  // Returns the first of the new lines.
  showMore() {
    const start = this.body.children.length;
    const lines = this.rows.slice(start, start + ROWS_A_STEP).map((row) => {
      const text = shortened(this.texts[row], 200) || "(no text)";
      const opener = make("button", { className: "link", dir: "auto", onclick: () => this.open(row) }, text);
      const cells = this.columns.map(([, column]) => make("td", {}, shortened(column[row], 80)));
      return make("tr", {}, make("td", {}, opener), ...cells);
    });
    this.body.append(...lines);
    const shown = this.body.children.length;
    const notice = shown < this.rows.length ? `; the first ${shown.toLocaleString("en")} are shown` : "";
    element("chosen-count").textContent = `${counted(this.rows.length, "text")} ${this.caption}${notice}`;
    element("more-rows").hidden = !notice;
    return lines[0];
  }

  async download(names) {
    const rows = this.rows;
    const texts = await this.wholeTexts(rows);
    if (texts) {
      const lines = [names, ...rows.map((row, at) => [texts[at], ...this.columns.map(([, column]) => column[row])])];
      const csv = `\ufeff${lines.map((cells) => cells.map(csvCell).join(",")).join("\r\n")}\r\n`;
      make("a", { href: URL.createObjectURL(new Blob([csv], { type: "text/csv" })), download: "texts.csv" }).click();
    }
  }
}
