import polars as pl

from fewword.tokens import selection

KNOWN = (5.0, 0.0, 20.0, True)
VAGUE = (0.0, 0.0, 1.0, True)
SIBLING = (0.0, 0.0, 20.0, False)
SYNONYM = (0.0, 0.0, 20.0, True)


def reasons(*words, listed=False):
    table = pl.DataFrame(words, ["pieces_fit", "topic_fit", "token_fit", "stands_in"], orient="row")
    table = table.with_columns(contexts_used=6)
    return selection.decided(table, listed).select("added", "reason").rows()


def test_each_kind_of_word_gets_its_reason():
    assert reasons(KNOWN, VAGUE, SIBLING, SYNONYM) == [
        (False, selection.KNOWN),
        (False, selection.VAGUE),
        (True, selection.LIKELY),
        (True, selection.CLEAR),
    ]


def test_many_doubtful_words_are_added_only_beside_many_clear_ones():
    assert set(reasons(SYNONYM, *[SIBLING] * 30)) == {(True, selection.CLEAR), (False, selection.BLURS)}
    assert set(reasons(*[SYNONYM] * 30, *[SIBLING] * 30)) == {(True, selection.CLEAR), (True, selection.LIKELY)}


def test_a_listed_word_keeps_the_doubt_about_it():
    assert reasons(SYNONYM, KNOWN, listed=True) == [
        (True, "listed"),
        (True, f"{selection.LISTED_ANYWAY}: {selection.KNOWN}"),
    ]
