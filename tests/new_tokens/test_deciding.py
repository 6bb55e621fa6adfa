import polars as pl

from fewword.new_tokens import deciding

KNOWN = (5.0, 0.0, 20.0, True)
VAGUE = (0.0, 0.0, 1.0, True)
SIBLING = (0.0, 0.0, 20.0, False)
SYNONYM = (0.0, 0.0, 20.0, True)


def reasons(*words, listed=False):
    table = pl.DataFrame(words, ["pieces_fit", "topic_fit", "token_fit", "stands_in"], orient="row")
    table = table.with_columns(contexts_used=6)
    return deciding.decided(table, listed).select("added", "reason").rows()


def test_each_kind_of_word_gets_its_reason():
    assert reasons(KNOWN, VAGUE, SIBLING, SYNONYM) == [
        (False, deciding.KNOWN),
        (False, deciding.VAGUE),
        (True, deciding.LIKELY),
        (True, deciding.CLEAR),
    ]


def test_many_doubtful_words_are_added_only_beside_many_clear_ones():
    assert set(reasons(SYNONYM, *[SIBLING] * 30)) == {(True, deciding.CLEAR), (False, deciding.BLURS)}
    assert set(reasons(*[SYNONYM] * 30, *[SIBLING] * 30)) == {(True, deciding.CLEAR), (True, deciding.LIKELY)}


def test_a_listed_word_keeps_the_doubt_about_it():
    assert reasons(SYNONYM, KNOWN, listed=True) == [
        (True, "listed"),
        (True, f"{deciding.LISTED_ANYWAY}: {deciding.KNOWN}"),
    ]
