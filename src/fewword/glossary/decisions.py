"""A person's decisions: reads them from a glossary's sheet, and lays them over what was found."""

from pathlib import Path

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.input_files import open_source
from fewword.formats.tables import find_column, numbered_table, plain_name
from fewword.formats.write_sheets import with_formulas
from fewword.text.characters import normalise

YES, NO, UNDO = "yes", "no", "?"
SPELLINGS = {"y": YES, "yes": YES, "true": YES, "1": YES, "n": NO, "no": NO, "false": NO, "0": NO}
# These are decisions too, except for a variant, which may mean just that.
VERDICTS = dict.fromkeys(("ok", "okay", "correct", "right", "accept", "keep", "✓"), YES)
VERDICTS |= dict.fromkeys(("wrong", "incorrect", "reject", "remove", "delete", "✗"), NO)
KINDS = ("term", "name", "abbreviation", "variant")
# A sheet's rows for the terms that have any decision. `decision` is null in a row that has none.
DECISIONS = pl.Schema(dict.fromkeys(("term", "kind", "means", "decision"), pl.String))

is_accepted = pl.col("decision").is_not_null() & (pl.col("decision") != NO)
is_rejected = pl.col("decision").eq_missing(NO)
_is_typed = is_accepted & ~pl.col("decision").is_in([YES, UNDO])  # The person wrote the meaning itself.
plain_meaning = pl.col("means").str.to_lowercase().str.replace_all(r"s\b|[\s-]", "").fill_null("")


def _plain(cells: pl.Expr) -> pl.Expr:
    return cells.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".!")


def of_table(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(DECISIONS.names()).filter(pl.col("decision").is_not_null().any().over("term"))


def read_decisions(path: Path) -> pl.DataFrame:
    """Only `term` and `decision` must be there."""
    with open_source(path, None) as source:
        source.is_header = lambda *_: True
        table, lines = numbered_table(source, Tally())
    present = {plain_name(name) for name in table.columns}
    cells = {}
    for name in DECISIONS:
        if name in present or name in ("term", "decision"):
            column = with_formulas(table[find_column(str(path), table.columns, name)].fill_null(""))
            cells[name] = normalise(column).str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)
    sheet = pl.concat([DECISIONS.to_frame(), pl.DataFrame(cells).with_columns(line=pl.Series(lines))], how="diagonal")
    decision = pl.col("decision")
    kind = _plain(pl.col("kind"))
    verdict = _plain(decision).replace_strict(VERDICTS, default=decision)
    otherwise = pl.when(kind.eq_missing("variant")).then(decision).otherwise(verdict)
    sheet = sheet.with_columns(
        decision=_plain(decision).replace_strict(SPELLINGS, default=otherwise),
        kind=pl.when(kind.is_in(KINDS) & ("means" in present)).then(kind),
    )
    for line in sheet.filter(pl.col("term").is_null(), decision.is_not_null())["line"]:
        raise InputError(f"{path}, line {line}: a decision with no term. Fill in the term, or empty the decision.")
    decided = sheet.drop_nulls("decision").filter(~_is_typed)
    for term, line in decided.filter(decision != decision.first().over("term", plain_meaning))["term", "line"].rows():
        raise InputError(f"{path}, line {line}: {term!r} has two different decisions for one meaning. Keep one.")
    return of_table(sheet)


def updated(earlier: pl.DataFrame, sheet: pl.DataFrame) -> pl.DataFrame:
    """A later sheet's decisions replace those on the same rows. Its empty cells undo nothing; only `?` does."""
    shown = sheet.select("term", key=plain_meaning, is_decided=pl.col("decision").is_not_null())
    is_new_meaning = _is_typed & (pl.col("decision") != pl.col("means")).fill_null(True)
    retyped = sheet.filter(is_new_meaning)["term"].implode()
    earlier = earlier.with_columns(key=plain_meaning).join(
        shown.filter("is_decided"), ["term", "key"], "anti", maintain_order="left"
    )
    is_listed = pl.struct("term", "key").is_in(shown.select(pl.struct("term", "key")).to_series().implode())
    earlier = earlier.filter(~(_is_typed & pl.col("term").is_in(retyped)) | is_listed).drop("key")
    sheet = sheet.with_columns(means=pl.when(_is_typed).then("decision").otherwise("means"))
    rows = pl.concat([sheet.with_columns(pl.col("decision").replace(UNDO, None)), earlier])
    rows = rows.with_columns(key=plain_meaning).sort(pl.col("decision").is_null(), maintain_order=True)
    return of_table(rows.unique(["term", "key"], keep="first", maintain_order=True))


def _with_groups(table: pl.DataFrame, decisions: pl.DataFrame) -> pl.DataFrame:
    """Each decision, with the `group` of its term. In other text, another form of the term may be the commonest."""
    forms = pl.concat([table.select("group", "term"), table.select("group", term="forms").explode("term")])
    groups = forms.drop_nulls().unique("term", keep="first")
    return decisions.join(groups, "term", "left", maintain_order="left")


def missing_terms(table: pl.DataFrame, decisions: pl.DataFrame) -> pl.Series:
    return _with_groups(table, decisions).filter(pl.col("group").is_null())["term"].unique(maintain_order=True)


def _rows_of_group(found: list[dict], sheet: list[dict]) -> list[dict]:
    """The rows of one term, of which there are seldom more than two."""
    listed = {row["key"] for row in sheet}
    unlisted = [row for row in found if row["key"] not in listed]
    rows = list(found)
    for decided in (row for row in sheet if row["decision"]):
        own = next((row for row in rows if row["key"] == decided["key"] and not row["decision"]), None)
        is_about_guess = decided["decision"] == NO and decided["means"]
        if own is None and unlisted and not is_about_guess:
            own = unlisted.pop(0)  # This is the guess that the person replaced.
        if own is None:
            own = found[0] | {"sentence": None}
            rows.append(own)
        kind = decided["kind"] or own["kind"]
        sureness = None if decided["means"] is None else float(decided["decision"] != NO)
        own |= {name: decided[name] for name in ("term", "means", "decision")} | {"kind": kind, "confidence": sureness}
    has_meaning = any(row["means"] for row in rows)
    return [row for row in rows if row["means"] or row["decision"] or not has_meaning]


def with_decisions(table: pl.DataFrame, decisions: pl.DataFrame) -> pl.DataFrame:
    """Every decided term must have a row already. Rejected rows go last."""
    table = table.with_columns(
        decision=pl.lit(None, pl.String), key=plain_meaning, place=pl.int_range(pl.len()).min().over("group")
    )
    decisions = _with_groups(table, decisions)
    likeliest = table.group_by("group").agg(likeliest=pl.first("means"))
    decisions = decisions.join(likeliest, "group", "left", maintain_order="left")
    is_bare = pl.col("means").is_null() & pl.col("kind").is_null()  # The sheet has only terms and decisions.
    decisions = decisions.with_columns(means=pl.when(is_bare).then("likeliest").otherwise("means")).with_columns(
        key=plain_meaning
    )
    found = table.join(decisions, "group", "semi", maintain_order="left").rows_by_key(
        "group", named=True, include_key=True
    )
    sheets = decisions.rows_by_key("group", named=True)
    rows = [row for group in found for row in _rows_of_group(found[group], sheets[group])]
    decided = pl.DataFrame(rows, table.schema).with_columns(pl.col("forms").list.set_difference(pl.concat_list("term")))
    joined = pl.concat([table.join(decisions, "group", "anti", maintain_order="left"), decided])
    return joined.sort(is_rejected, "place", ~is_accepted, maintain_order=True).drop("key", "place")


def broken_by(table: pl.DataFrame, decisions: pl.DataFrame) -> pl.DataFrame:
    """The decisions that a glossary goes against: it offers a meaning that was refused, or lacks one that was given."""
    offered = (
        table.filter(~is_rejected).with_columns(form=pl.concat_list("term", "forms"), key=plain_meaning).explode("form")
    )
    rows = []
    for row in decisions.drop_nulls("decision").with_columns(key=plain_meaning).iter_rows(named=True):
        own = offered.filter(pl.col("form") == row["term"])
        if row["decision"] == NO and not row["means"]:
            is_kept = not len(own) or row["term"] in table.filter(is_rejected)["term"]
        else:
            is_kept = (row["key"] in own["key"] if row["means"] else len(own) > 0) == (row["decision"] != NO)
        rows.append(not is_kept)
    return decisions.drop_nulls("decision").filter(pl.Series(rows, dtype=pl.Boolean))
