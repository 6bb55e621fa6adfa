import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import fewword
from fewword import load
from fewword.metrics import average_precisions, best_threshold, token_metrics
from fewword.tagger import baselines
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.model.bilstm import sum_by_text
from fewword.tagger.model.inputs import PIECE, InputReader
from fewword.tagger.model.sentence_rules import negated_tokens
from fewword.tagger.predictor import Scores, TaggerPredictor
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.text.characters import INVISIBLE
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser


def marked(result):
    return [(result["text"][span["start"] : span["end"]], span["label"]) for span in result["spans"]]


def numbers(result):
    return np.array([list(part["scores"].values()) for part in (result, *result["tokens"])])


def test_each_label_gets_its_own_highlights(tagger, language):
    a, b, c = language.topics[0, :3]
    both, neither = tagger.tag([f"{a} maybe {b} {c} grrr.", f"{a} {b} {c}."])
    assert marked(both) == [("maybe", "hedge"), ("grrr", "anger")]
    assert min(both["scores"].values()) > 0.5
    assert marked(neither) == []
    assert max(neither["scores"].values()) < 0.5


UNSEEN = dict.fromkeys(map(ord, INVISIBLE))


@given(st.text(st.characters(exclude_categories=()), max_size=40))
@example("e\u0301a 👩🏽‍🚒🇩🇪 ﬁne\u00ad1 \ufeffİ\r\n中文 don’t it's\x00\x1c \ud83d")
def test_offsets_point_into_the_untouched_text(tagger, text):
    result = tagger.tag(text)
    at = 0
    words = Tokenised.of([text]).words.to_list()
    assert result["text"] == text
    for token, word in zip(result["tokens"], words, strict=True):
        assert text[token["start"] : token["end"]] == token["text"] != ""
        assert Tokenised.of([token["text"]], [[token["text"]]]).words[0] == word
        assert not text[at : token["start"]].translate(UNSEEN).strip()
        at = token["end"]
    assert not text[at:].translate(UNSEEN).strip()


def test_tokens():
    found = Tokenised.of(["IL-2's 3.5% (don’t) 👩🏽‍🚒 中文 see www.a.org/b."]).words.to_list()
    assert found == ["IL-2", "'s", "3.5", "%", "(", "don't", ")", "👩🏽‍🚒", "中文", "see", "www.a.org/b", "."]


def test_given_tokens_are_kept(tagger):
    assert [token["text"] for token in tagger.tag([["New York", "a,b"]])[0]["tokens"]] == ["New York", "a,b"]


def test_a_result_does_not_depend_on_the_batch(tagger, rows):
    texts = [row["text"] for row in rows[:20]] + ["", "maybe " * 300]
    for text, together in zip(texts, tagger.tag(texts), strict=True):
        assert numbers(tagger.tag(text)) == pytest.approx(numbers(together), abs=1e-4)


def test_a_long_text_is_tagged_to_its_end(tagger, language):
    plain = " ".join(np.random.default_rng(0).choice(language.topics[0], 40 * PIECE))
    result = tagger.tag(f"{plain} perhaps")
    assert len(result["tokens"]) == 40 * PIECE + 1
    assert ("perhaps", "hedge") in marked(result)


@pytest.mark.parametrize(("stop", "space"), [(".", " "), ('?!"', " "), ("。", ""), ("।", " "), ("", "\n")])
def test_a_text_scores_as_its_highest_sentence(tagger, rows, stop, space):
    harmless = [row["text"].removesuffix(" .") + stop for row in rows if not row["labels"]][:60]
    for sentences in (harmless, [*harmless[:30], f"maybe {harmless[0]}", *harmless[30:]]):
        highest = max(result["scores"]["hedge"] for result in tagger.tag(sentences))
        assert tagger.tag(space.join(sentences))["scores"]["hedge"] == pytest.approx(highest, abs=1e-4)
        assert (highest > 0.5) == (sentences is not harmless)


@pytest.mark.parametrize(
    "sentences",
    [
        ['He said "no!"', "(So what?)", "Wait...", "then go"],
        ["Ask Dr. Lee, e.g. about U.S. law.", "Good."],
        ["great stuff", "Thank you for Lord Of The Rings and the Kim I like 😂", "Lee won"],
    ],
)
def test_where_sentences_start(sentences):
    text = Tokenised.of(["", " ".join(sentences)], tokeniser=Tokeniser.new().take_language("en"))
    seen = Tokenised.of(["Thank the one of us whom I call Kim.", "I thank Kim for the rings of gold."])
    starts = text.start[InputReader.fit(seen, None, None).pieces(text)[:-1]]
    assert starts.tolist() == [text.texts[1].index(sentence) for sentence in sentences]


@pytest.mark.parametrize(
    ("sentence", "negated"),
    [
        ("You are not stupid, you fool.", "are not stupid"),
        ("He isn’t an utter fool or a liar.", "isn't an utter fool or a liar"),
        ("Nobody here thinks you are an idiot.", "Nobody here thinks you are an idiot"),
        ("I never called him a liar.", "never called him a liar"),
        ("Don't be stupid.", ""),
        ("Isn't he stupid?", ""),
        ("Nobody is dumber than you.", ""),
        ("If you weren't so dumb you would see.", ""),
        ("It is not\nstupid people", ""),
        ("It does not work.", ""),
    ],
)
def test_the_scope_of_a_negation(sentence, negated):
    text = Tokenised.of([sentence], tokeniser=Tokeniser.new().take_language("en"))
    assert " ".join(text.words.filter(negated_tokens(text, InputReader([]).pieces(text)))) == negated


def trained_on(folder, with_label, without, **options):
    """A tagger of English phrases, each of them about several things."""
    things = ["soup", "film", "plan", "book", "lamp", "song", "door", "game", "desk", "road"]
    phrases = dict.fromkeys(with_label, 1) | dict.fromkeys(without, 0)
    table = [{"text": f"The {thing} {phrase}.", "bad": bad} for thing in things for phrase, bad in phrases.items()]
    pl.DataFrame(table).write_csv(folder / "a.csv")
    fewword.tagger.train(folder / "a.csv", folder / "model", encoder="none", language="en", steps=60, **options)
    return fewword.load(folder / "model")


def test_a_negation_takes_the_label_away(tmp_path):
    tagger = trained_on(tmp_path, ["is stupid", "was stupid"], ["is fine", "was fine", "is new"])
    plain, negated = tagger.tag(["The soup is stupid.", "The soup is not stupid."])
    assert marked(plain) == [("stupid", "bad")]
    assert negated["scores"]["bad"] < 0.5
    assert marked(negated) == []


@pytest.mark.parametrize(
    ("with_label", "without", "text"),
    [
        (["is stupid", "is not stupid"], ["is fine", "is not fine"], "The soup is not stupid."),
        (["does not work", "did not work"], ["does help", "did help"], "The lamp is not work."),
    ],
)
def test_the_rows_may_show_that_a_negation_keeps_the_label(tmp_path, with_label, without, text):
    assert trained_on(tmp_path, with_label, without).tag(text)["scores"]["bad"] > 0.5


def test_corrections_may_show_it_too(tmp_path):
    marks = pl.DataFrame({"text": ["The soup is not stupid.", "The film is not stupid."], "spans": "[[16, 22]]"})
    marks.write_csv(tmp_path / "marks.csv")
    tagger = trained_on(tmp_path, ["is stupid"], ["is fine", "is new"], corrections=tmp_path / "marks.csv")
    assert marked(tagger.tag("The plan is not stupid.")) == [("stupid", "bad")]


def test_token_labels_never_reach_training(conll, tmp_path):
    for name, shuffle in (("true", False), ("scrambled", True)):
        fewword.tagger.train(conll(tmp_path / f"{name}.conll", shuffle), tmp_path / name, encoder="none", steps=15)
    assert (tmp_path / "true.conll").read_text() != (tmp_path / "scrambled.conll").read_text()
    for part in ("weights.safetensors", "model.json"):
        assert (tmp_path / "true" / part).read_bytes() == (tmp_path / "scrambled" / part).read_bytes()


@pytest.mark.parametrize("objective", ["attention", "noisy-or"])
def test_the_loss_is_its_equation_for_each_sentence_alone(objective):
    torch.manual_seed(0)
    model = TaggerPredictor(TaggerSettings(objective=objective, token_loss_weight=0.3), ["x"], InputReader(["a", "b"]))
    network = model.networks[0].eval()
    texts = ["a b", "b a c d a b"]
    targets = torch.tensor([[1.0], [0.0]])

    def read(some):
        text = Tokenised.of(some)
        return network(model.reader.read(text).batch(np.arange(len(some)), "cpu")), torch.from_numpy(text.owners)

    expected = []
    for text, target in zip(texts, targets[:, 0], strict=True):
        reading, owners = read([text])
        scores = reading.in_context.sigmoid()[:, 0]
        if objective == "attention":
            states = reading.shares[:, 0, 1:] / scores[:, None]
            predicted = network.judges[0](scores / scores.sum() @ states).sigmoid()[0]
            assert predicted.item() == pytest.approx(network.text_scores(sum_by_text(reading.shares, owners, 1)).item())
            expected.append((predicted - target) ** 2 + 0.3 * (scores.min() ** 2 + (scores.max() - target) ** 2))
        else:
            alone = 1 - torch.exp(-reading.shares[:, 0, 1])
            none = torch.stack([(1 - each).prod() for each in (scores, alone)]) * np.exp(-1)  # the leak starts at 1
            expected.append(-torch.log(1 - none if target else none).mean())
    assert network.losses(*read(texts), targets).mean().item() == pytest.approx(
        torch.stack(expected).mean().item(), rel=1e-4
    )


def test_a_neighbour_that_a_cue_needs_is_marked_with_it():
    class Rule(TaggerPredictor):
        """`may` is a cue anywhere, and `show` only before `that`."""

        def chances(self, inputs, weights=None):
            word = inputs.words[inputs.form]
            cue = np.where((word == 1) | ((word == 2) & (np.roll(word, -1) == 3)), 0.9, 0.01)[:, None]
            return Scores(np.zeros((len(inputs.pieces) - 1, 1)), cue), cue

    model = Rule(TaggerSettings(), ["x"], InputReader(["may", "show", "that"]))
    text = "we show that it may that show it"
    scores = model.score(Tokenised.of([text])).tokens[:, 0]
    assert np.array(text.split())[scores > 0.5].tolist() == ["show", "that", "may"]


def test_average_precision_agrees_with_scikit_learn_under_ties():
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 4, 200) / 4
    gold = rng.random(200) < 0.2
    owners = np.arange(200) // 5
    rows = [owners == owner for owner in range(40) if gold[owners == owner].any()]
    expected = [average_precision_score(gold[row], scores[row]) for row in rows]
    assert average_precisions(scores, gold, owners) == pytest.approx(expected)
    assert best_threshold(np.array([0.9, 0.4, 0.2, 0.1]), np.array([True, True, False, False])) == pytest.approx(0.3)


def test_relative_frequency_counts_sentences():
    train = LabelledRows.from_targets(
        "", Tokenised.of(["a a b", "A c", "c"]), ["x"], np.array([[True], [False], [False]])
    )
    scores = baselines.relative_frequency(train)(Tokenised.of(["a b c new"]))
    assert scores.tokens[:, 0] == pytest.approx([1 / 2, 1, 0, 1 / 3])


@pytest.mark.parametrize("baseline", [baselines.gradient, baselines.ceiling])
def test_the_trained_baselines_find_the_cues(baseline, conll, tmp_path):
    train, held_out = read_labelled(conll(tmp_path / "a.conll"), Columns()).split()
    scores = baseline(train, held_out.text, TaggerSettings(steps=100), None)(held_out.text)
    assert token_metrics(scores.tokens[:, 0], held_out.gold[:, 0], held_out.text.owners)["map"] > 0.8


def test_a_words_model_places_unknown_words(sheet, model_folder, language, tmp_path):
    trained = fewword.tagger.train(sheet, tmp_path / "m", words_model=model_folder, steps=5)
    reader = load(tmp_path / "m").predictor.reader
    texts = [language.sentences(topic, 1, "zorb")[0] for topic in (7, 8)]
    assert "maybe" in reader.new_words
    assert reader.new_vectors.any(axis=1).all()
    inputs = reader.read(Tokenised.of(texts))
    centres = reader.lookup.directions(np.arange(1200)).reshape(60, 20, -1).mean(axis=1)
    assert (inputs.vectors[inputs.form[[3, 10]]] @ centres.T).argmax(axis=1).tolist() == [7, 8]
    assert fewword.load(tmp_path / "m").tag(texts) == trained.tag(texts)


def test_a_saved_copy_gives_the_same_answers(tagger, rows, tmp_path):
    texts = [row["text"] for row in rows[:20]]
    tagger.save(tmp_path / "copy")
    copy = fewword.load(tmp_path / "copy")
    assert copy.tag(texts) == tagger.tag(texts)
    assert copy.verdict == tagger.verdict
    assert copy.space_id == tagger.space_id


def test_saving_spares_a_folder_of_other_files(tagger, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(fewword.InputError, match="already holds"):
        tagger.save(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_tagger_without_an_encoder_does_not_need_transformers(tagger):
    assert "transformers" not in tagger.requirements
