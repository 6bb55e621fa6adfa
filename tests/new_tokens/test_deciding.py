import polars as pl

from fewword.tokens import selection


def reasons(*words, listed=False):
    table = pl.DataFrame(words, ["pieces_fit", "topic_fit", "contexts_used"], orient="row")
    return selection.decided(table, listed).select("added", "reason").rows()


def test_a_word_is_guessed_only_if_its_pieces_say_nothing():
    assert reasons((5.0, 0.0, 6), (2.0, 4.0, 6), (0.0, 0.0, 1), (1.0, 1.0, 6)) == [
        (False, selection.KNOWN),
        (False, selection.KNOWN),
        (False, selection.VAGUE),
        (True, selection.GUESSED),
    ]


def test_a_listed_word_keeps_the_doubt_about_it():
    assert reasons((0.0, 0.0, 6), (5.0, 0.0, 6), listed=True) == [
        (True, "listed"),
        (True, f"{selection.LISTED_ANYWAY}: {selection.KNOWN}"),
    ]
