"""What a tagger of classes learns from: a list of names, labelled rows, and unlabelled ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewword.errors import InputError, Tally
from fewword.formats.csv_files import DELIMITED
from fewword.formats.documents.reading import text_sources
from fewword.formats.input_files import EXCEL, Source, open_source, sources
from fewword.formats.label_columns import MOST_CLASSES, label_key
from fewword.formats.tables import numbered_table, plain_name
from fewword.tagger.classes.kernel import NONE
from fewword.tagger.data.label_values import NO_LABEL
from fewword.tagger.data.labelled import joined, read_sources
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.data.unlabelled import read_rows
from fewword.tagger.settings import Columns
from fewword.text.sentence_splitting import IngestSettings
from fewword.text.tokeniser import Tokeniser

FEWEST_CLASSES = 3  # Fewer names in a table are labels to highlight.
FORM = "A line is NAME, or NAME: description."
NAME_HEADING = re.compile("(class|label|category|intent|topic)(name|s|es)?")
OTHER_HEADING = re.compile(r"name|\w*description|id")


def has_one_class_a_row(rows: LabelledRows) -> bool:
    return rows.gold is None and rows.source_columns == 1 and bool((rows.targets.sum(axis=1) <= 1).all())


def suits_classes(rows: LabelledRows) -> bool:
    return len(rows.labels) >= FEWEST_CLASSES and has_one_class_a_row(rows)


def read_corrected_classes(paths: Sequence[Path], tokeniser: Tokeniser, encoding: str | None) -> list[LabelledRows]:
    """The rows of each file that is not empty."""
    files = (source for source in sources(paths, encoding) if source.head.strip())
    return [read_sources(source.name, [source], Columns(), tokeniser, False, Tally()) for source in files]


def latest_rows(parts: list[LabelledRows]) -> LabelledRows | None:
    """The parts as one. A row of a later part replaces those with the same words."""
    if not parts:
        return None
    labels = list({label_key(label): label for part in reversed(parts) for label in part.labels}.values())
    whole = [replace(part.with_labels(labels), gold=None, has_gold=np.zeros(len(part), bool)) for part in parts]
    for number in range(len(whole) - 1):
        later = np.concatenate([part.draws() for part in whole[number + 1 :]])
        whole[number] = whole[number].select(~np.isin(whole[number].draws(), later))
    return joined(parts[0].name, whole).with_labels(sorted(labels, key=label_key))


def classes_among(rows: LabelledRows, labels: Sequence[str]) -> np.ndarray:
    """Each row's place among `labels`. It is NONE for a row with no label, and for one whose label they lack."""
    targets = rows.with_labels(list(labels)).targets
    return np.where(targets.any(axis=1), targets.argmax(axis=1), NONE)


def _loose_key(name: str) -> str:
    return label_key(re.sub(r"(?<=\w)-(?=\w)", " ", name))


def _name_and_description(line: str, own: Mapping[str, str]) -> tuple[str, str]:
    """One of the table's `own` classes is given as the table spells it, and may hold a colon."""
    cuts = [(found.start(), found.end()) for found in re.finditer(r":(?:\s|$)|：|\t|$", line)]
    for start, end in reversed(cuts):
        for key in (label_key, _loose_key):
            if key(line[:start]) in own:
                return own[key(line[:start])], line[end:].strip()
    start, end = cuts[0]
    return " ".join(line[:start].split()), line[end:].strip()


def _is_header(cells: list[str], _below: list[list[str]]) -> bool:
    """`Name` by itself may be a class."""
    names = [plain_name(cell) for cell in cells]
    has_other = len(names) > 1 and any(map(OTHER_HEADING.fullmatch, names[1:]))
    return has_other or any(map(NAME_HEADING.fullmatch, names))


def _lines_of_table(source: Source) -> Iterator[tuple[int, str]]:
    """Each row as a line of the list. The names are under a usual heading, or else in the first column."""
    source.is_header = _is_header
    table, lines = numbered_table(source, Tally())
    columns = [column for column in table.columns if plain_name(column) != "id"] or table.columns
    names = next((column for column in columns if NAME_HEADING.fullmatch(plain_name(column))), columns[0])
    others = [column for column in columns if column != names]
    for line, (name, *description) in zip(lines, table.select(names, *others).rows(), strict=True):
        yield line, f"{name}\t{' '.join(description)}"


def read_names(path: Path, encoding: str | None, in_table: Sequence[str] = ()) -> dict[str, str]:
    """Each class's description. A line is `NAME` or `NAME: description`; a table has these in two columns."""
    own = {key(label): label for key in (_loose_key, label_key) for label in in_table}
    descriptions: dict[str, str] = {}
    lines: dict[str, int] = {}
    with open_source(path, encoding) as source:
        is_sheet = source.suffix in EXCEL + DELIMITED
        for line, text in _lines_of_table(source) if is_sheet else enumerate(source.text(Tally()), 1):
            name, description = _name_and_description(text.strip(), own)
            key = label_key(name)
            if text.strip() and not key:
                raise InputError(f"{path}, line {line}: no name. {FORM}")
            if key in lines:
                raise InputError(f"{path}, line {line}: {name!r} is on line {lines[key]} already. {FORM}")
            if key and key != NO_LABEL:
                lines[key] = line
                descriptions[name] = description
    if not 2 <= len(descriptions) <= MOST_CLASSES:
        raise InputError(f"{path}: names {len(descriptions):,} classes; a tagger takes from 2 to {MOST_CLASSES:,}.")
    return descriptions


def read_unlabelled(paths: Sequence[Path], reading: IngestSettings, tokeniser: Tokeniser) -> list[str]:
    tally = Tally()
    files = text_sources(paths, reading.encoding, reading.sheet, tally)
    batches = (text for source in files for _, text in read_rows(source, reading.text_column, tokeniser, tally))
    return [string for text in batches for string in text.texts]
