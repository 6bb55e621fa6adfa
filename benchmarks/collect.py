"""`python -m benchmarks.collect PAGE`: join the tables of some stages into benchmarks/results/PAGE.md."""

import sys
from pathlib import Path

from fewword.formats.atomic_output import atomic_write
from fewword.workspace.layout import Workspace

RESULTS = Path(__file__).parent / "results"

# For each page: the stages whose tables it holds, with the heading of each.
PAGES = {
    "words": {"tables": "Every method on every benchmark", "ranking": "Ranking the words that differ between groups"},
    "extending": {
        "written": "Findable vectors",
        "encoder": "With a pretrained encoder",
        "tokens-threshold": "New tokens: which words gain",
        "tokens-long_forms": "New tokens and search: long forms in Ab3P",
        "tokens-tweets": "New tokens: the W-NUT tweets",
        "tokens-rare_words": "New tokens: Contextual Rare Words",
        "tokens-code_names": "New tokens: the code-name test",
        "tokens-no_harm": "New tokens: collections as they are",
        "speed-extending": "Speed",
    },
    "glossary": {"glossary-quality": "Quality and calibration", "glossary-speed": "Speed"},
    "tagger": {"tagger-tables": "Every method on the four sets"},
    "classes": {"tagger-classes": "Accuracy; skewed classes; deleting words; 200 reviewed rows"},
    "tagger-encoder": {
        "tagger-pretrained": "From sentence labels, and with corrections",
        "tagger-tuning": "Frozen or tuned",
        "tagger-joined": "Long texts",
        "tagger-speed": "Speed",
    },
    "sentences": {
        "sentences-comparison": "The suite, and finding the next sentence",
        "sentences-objectives": "The two objectives",
        "sentences-speed": "Speed",
    },
    "search": {
        "search-quality": "Eight collections",
        "search-glossary": "With the glossary",
        "search-typos": "With typos",
        "search-adding": "Adding documents",
        "search-encoders": "Other encoders",
        "search-speed": "Speed",
        "search-scale": "Scale",
    },
    "languages": {"languages-words": "Word F1", "languages-tagger": "The tagger on German"},
    "papers": {
        "papers-hice": "HiCE",
        "papers-hice_space": "HiCE with other base vectors",
        "papers-adaptation": "Adaptation",
        "papers-tagger": "Rei & Søgaard",
        "papers-skip_thought": "Skip-Thought",
    },
    "speed": {
        "speed-store": "Reading text",
        "speed-reading": "Reading vectors",
        "speed-steps": "Training steps",
        "speed-orchestration": "Orchestration",
        "speed-serving": "Serving and loading",
        "speed-scaling": "Ten times the size",
    },
}
SECTIONS = {"tagger-encoder": "tagger", "sentences": "sentence-vectors", "papers": "the-papers-models"}


def page_text(page: str, workspace: Workspace) -> str:
    manual = f"results.md#{SECTIONS.get(page, page)}"
    parts = [
        f"# Tables: {page}\n",
        f"Written by `dvc repro benchmarks/dvc.yaml:results-{page}`. "
        f"[The manual](../../docs/{manual}) gives the method and the limits.\n",
    ]
    for stage, heading in PAGES[page].items():
        parts.append(f"## {heading}\n")
        parts.append((workspace.output(f"benchmarks/{stage}") / "tables.md").read_text("utf-8"))
    return "\n".join(parts)


if __name__ == "__main__":
    page = sys.argv[1]
    with atomic_write(RESULTS / f"{page}.md") as draft:
        draft.write_text(page_text(page, Workspace.at(Path.cwd())), "utf-8")
