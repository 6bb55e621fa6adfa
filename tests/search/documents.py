"""Twenty made-up reports, and their files in each format. Chromium typesets the PDFs."""
# ruff: noqa: E501

import html
import textwrap

import docx

SUBJECTS = {
    "boiler": "condensation corrosion", "elevator": "counterweight misalignment", "freezer": "refrigerant starvation",
    "forklift": "hydraulic contamination", "generator": "alternator overheating", "printer": "photoconductor streaking",
    "turbine": "blade delamination", "conveyor": "roller disintegration", "scanner": "calibration uncertainty",
    "compressor": "lubricant emulsification", "crane": "wire embrittlement", "furnace": "thermocouple degradation",
    "centrifuge": "rotor imbalance", "router": "firmware incompatibility", "autoclave": "gasket vulcanisation",
    "lathe": "spindle eccentricity", "sprinkler": "sediment accumulation", "kiln": "refractory crumbling",
    "microscope": "objective astigmatism", "transformer": "insulation carbonisation",
}  # fmt: skip
HEAD = "Northfield Works confidential"
ROUTINE = (
    "The inspection followed the usual procedure, and the responsible supervisor countersigned the documentation "
    "afterwards. Further recommendations will be communicated to the neighbouring departments in writing. "
)
STYLE = f"""
@page {{ size: 14cm 9cm; margin: 1.5cm 1cm; @top-center {{ content: "{HEAD}" }} @bottom-center {{ content: "Page " counter(page) }} }}
main {{ columns: 2; font: 10pt serif; text-align: justify }}
"""


def parts_of(number):
    machine, fault = list(SUBJECTS.items())[number]
    paragraphs = [
        ROUTINE * 2,
        f"The {machine} failed because of {fault}, which nobody had noticed before.",
        ROUTINE * 2,
    ]
    return f"Report on the {machine}", paragraphs, [["Part", "Code"], ["Spare", f"ZX{number + 40}7"]]


def as_html(number, soft_hyphens=False):
    title, paragraphs, table = parts_of(number)
    if soft_hyphens:
        paragraphs = [
            " ".join("\xad".join(textwrap.wrap(word, 4)) if len(word) > 8 else word for word in text.split())
            for text in paragraphs
        ]
    rows = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in table)
    body = "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs)
    return f"<!doctype html><meta charset=utf-8><style>{STYLE}</style><script>var secret;</script><main><h3>{title}</h3>{body}<table>{rows}</table></main>"


def write_all(folder, browser):
    """A folder for each format."""
    page = browser.new_page()
    for kind in ("pdf", "docx", "html", "txt"):
        (folder / kind).mkdir()
    for number, machine in enumerate(SUBJECTS):
        title, paragraphs, table = parts_of(number)
        (folder / f"html/{machine}.html").write_text(as_html(number))
        (folder / f"txt/{machine}.txt").write_text("\n".join([title, *paragraphs, *map(" ".join, table)]))
        page.set_content(as_html(number, soft_hyphens=True))
        page.pdf(path=folder / f"pdf/{machine}.pdf", prefer_css_page_size=True)
        word = docx.Document()
        word.sections[0].header.paragraphs[0].text = HEAD
        word.add_heading(title)
        for text in paragraphs:
            word.add_paragraph(text)
        for row, cells in zip(word.add_table(2, 2).rows, table, strict=True):
            row.cells[0].text, row.cells[1].text = cells
        word.save(folder / f"docx/{machine}.docx")
    page.close()
