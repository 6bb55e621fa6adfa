"""Which passages hold a quoted phrase, also where the end of a page breaks it."""

import numpy as np
import polars as pl
import pyarrow as pa

from fewword.formats.scripts import joined_lines
from fewword.search.keywords import exact_pattern, normalised


def has_phrase(texts: pl.Series, phrase: str) -> np.ndarray:
    return normalised(texts).str.contains(exact_pattern(phrase)).to_numpy()


def broken_by_page(passages: pa.Table, rows: np.ndarray, phrase: str) -> np.ndarray:
    """Those of the `rows` in which the phrase starts, to end on the document's next page."""
    rows = rows[rows < len(passages) - 1]
    own, following = (pl.DataFrame(passages.select(["document", "page"]).take(each)) for each in (rows, rows + 1))
    ends_page = (own["document"] == following["document"]) & (own["page"] != following["page"])
    rows = rows[ends_page.fill_null(False).to_numpy()]
    reach = 2 * len(phrase)
    ends = pl.Series(passages["text"].take(rows)).str.tail(reach)
    starts = pl.Series(passages["text"].take(rows + 1)).str.head(reach)
    seams = pl.Series(map(joined_lines, zip(ends, starts, strict=True)), dtype=pl.String)
    return rows[has_phrase(seams, phrase) & ~has_phrase(ends, phrase) & ~has_phrase(starts, phrase)]
