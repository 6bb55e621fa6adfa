"""`synonyms.txt` holds only safe rules, and Lucene reads them as they are meant."""

import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

import fewword
from fewword.glossary.synonyms import synonym_rules

JARS = [jar for name in ("core", "analyzers-common") for jar in Path("/usr/share/java").glob(f"lucene-{name}-8*.jar")]
AWKWARD = {"ABX": "alpha, beta => x", "#QQ": "back\\slash", "DoE": "Department of Energy", "THX": "the", "ZZQ": "→"}


def rules_of(*rows):
    table = pl.DataFrame(rows, ["term", "kind", "means", "confidence"], orient="row")
    return synonym_rules(table.with_columns(decision=pl.lit(None, pl.String)), "en")["rule"].to_list()


def test_a_sure_meaning_goes_both_ways_and_an_unsure_one_has_no_rule():
    sure, unsure = ("MRI", "abbreviation", "magnetic resonance imaging", 0.99), ("XQ", "abbreviation", "extra", 0.6)
    assert rules_of(sure, unsure, ("pump", "term", None, None)) == ["MRI, magnetic resonance imaging"]


@pytest.mark.parametrize("short", ["WHO", "US", "IT", "AIDS", "CAT", "C++"])
def test_an_ordinary_word_is_never_expanded(short):
    assert rules_of((short, "abbreviation", "long form", 0.99)) == [f"long form => long form, {short}"]


def test_two_meanings_of_a_short_form_do_not_become_synonyms():
    rules = rules_of(("XQ", "abbreviation", "extra quick", 0.99), ("XQ", "abbreviation", "ex queen", 0.6))
    assert rules == ["extra quick => extra quick, XQ"]


@pytest.mark.skipif(not (JARS and shutil.which("javac")), reason="needs a JDK and Debian's liblucene8-java")
def test_lucene_loads_the_rules_and_expands_queries(corpus, tmp_path):
    pl.DataFrame({"term": list(AWKWARD), "decision": list(AWKWARD.values())}).write_csv(tmp_path / "decided.csv")
    fewword.words.glossary(corpus, tmp_path / "out", decisions=tmp_path / "decided.csv")
    expected = {
        "mtbf": "between failures mean mtbf time",
        "who": "who",
        "world health organization": "health organization who world",
        "pc": "pc",
        "rocof": "change frequency of rate rocof",
        "abx": "abx alpha beta x",
        "alpha": "alpha",
        "gearbox": "gearbox",
    }
    java = ["java", "-cp", ":".join(map(str, JARS)), Path(__file__).with_name("Analyse.java")]
    ran = subprocess.run([*java, tmp_path / "out", *expected], capture_output=True, text=True)
    assert ran.stdout.splitlines() == list(expected.values()), ran.stderr
