"""Where words start and end, with vectors and without."""

import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewword.errors import InputError
from fewword.text.languages import chosen_language
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Rules, Tokeniser
from fewword.text.tokeniser_v1 import stored_rules
from fewword.vectors.lexicon import Lexicon
from fewword.vectors.phrases import join_phrases
from fewword.vectors.skipgram import BaseVectors
from fewword.vectors.word_vectors import Vectors


def read(text, known="", language="en", listed=()):
    tokeniser = Tokeniser.new(known.split(), listed).take_language(language)
    return " ".join(tokeniser.lists([text])[0])


@pytest.mark.parametrize(
    ("text", "language", "words"),
    [
        ("کتاب\u200cها را می\u200cخوانم.", "fa", "کتاب\u200cها را می\u200cخوانم"),
        ("शक्\u200dति और हिंदी-भाषी।", "hi", "शक्\u200dति और हिंदी-भाषी"),
        ("我们喜欢北京的天气。", "zh", "我们 喜欢 北京 的 天气"),
        ("私はiPhoneで写真を撮る。", "ja", "私 は iPhone で 写真 を 撮る"),
        ("ฉันรัก\u200bแมว", "th", "ฉัน รัก แมว"),
        ("\u200fשלום, עולם\u200e!", "he", "שלום עולם"),
        ("L'homme qu’il voit aujourd'hui", "fr", "L' homme qu' il voit aujourd'hui"),
        ("Ankara'da 1990'da", "tr", "Ankara'da 1990'da"),
        (
            "won't _italic_ a_b H₂O bull's-eye the end.Then so:to",
            "en",
            "won't italic a_b H₂O bull's-eye the end Then so to",
        ),
        ("C++ 👍 :)", "en", "C"),
        ("Awww.So good.I saw www.a.org", "en", "Awww So good I saw www.a.org"),
    ],
)
def test_words_without_vectors(text, language, words):
    assert read(text, language=language) == words


@pytest.mark.parametrize(
    ("text", "known", "words"),
    [
        ("I won’t, I'm zorbn't", "wo won n't 'm", "I wo n't I 'm zorb n't"),
        ("don't it's", "don't do n't it's it", "don't it's"),
        ("l'inconnu O'Neal", "l' o'", "l' inconnu O'Neal"),
        ("C++, C, .NET and (AT&T).", "c c++ .NET AT&T , .", "C++ C .NET and AT&T"),
        ("John's don't 'the cat' all's", "john don the all john' don' 'the all'", "John 's don't the cat all 's"),
        ("l'eau", "l eau l'", "l' eau"),
        ("it. etc.", "it etc. it. etc", "it etc."),
        ("👍🏽 ❤️ 🙃 :)", "👍 ❤ :)", "👍🏽 ❤️ :)"),
        ("北京大学的学生", "北京大学 的 学生", "北京大学 的 学生"),
        ("我们喜欢天气", "我们 喜欢 天 气", "我们 喜欢 天气"),
        ("日本人", "日本 人", "日本 人"),
    ],
)
def test_words_follow_the_vectors(text, known, words):
    assert read(text, known) == words


def test_a_listed_name_wins_over_the_vectors():
    assert read("F# 🙃 我爱螺蛳粉", "f 我 爱螺 蛳 粉", listed=["f#", "🙃", "螺蛳粉"]) == "F# 🙃 我 爱 螺蛳粉"


def test_a_listed_name_leaves_longer_known_words_whole_but_not_its_own_scraps():
    assert (
        read("C++, C# or C at AT&T, wug.", "c++ c# at&t wug.", listed=["C", "T cell", "wug"])
        == "C++ C# or C at AT&T wug"
    )


KNOWN = ["wo", "n't", "c++", "がく", "学生", "👍"]
TEXTS = st.lists(st.sampled_from([*KNOWN, *"aé '’_-.,\n\r\t\u00ad\u200b\ufeffﬁ日ก1@#"]), max_size=12).map("".join)


@settings(max_examples=150)
@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_offsets_and_words_agree_whatever_the_other_texts_or_the_form_of_accents(texts):
    tokeniser = Tokeniser.new(KNOWN).take_language("en")
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    assert tokeniser.lists(decomposed) == [tokeniser.lists([text])[0] for text in texts]
    for number, word, start, end in tokeniser.spans(pl.Series(decomposed)).rows():
        written = unicodedata.normalize("NFC", decomposed[number][start:end])
        assert written.translate({ord("’"): "'", ord("ﬁ"): "fi", 0xAD: "", 0x200B: "", 0xFEFF: ""}) == word


def test_the_punctuation_before_a_word_is_noted_within_its_own_text():
    assert (Tokeniser().words(pl.Series(["a, b c.", "d e", "!"])).gaps > 0).tolist() == [
        False,
        True,
        False,
        False,
        False,
    ]


def given_vectors(text, known, language="en"):
    words = known.split()
    vectors = Vectors(words, np.ones((len(words), 2), np.float32))
    store = TokenStore.of_texts([text], Tokeniser.new(words).take_language(language))
    return store, BaseVectors.given(vectors, store).vectors


def test_a_phrase_never_joins_across_punctuation_that_it_lacks():
    store, vectors = given_vectors(
        "New York; New, York; St. Louis; St, Louis; 5 years old", "New_York St._Louis ##_years_old"
    )
    assert join_phrases(store, vectors).text([0]) == ["New_York New York St._Louis St Louis 5 years old"]


@pytest.mark.parametrize(
    ("text", "language", "known", "forms"),
    [
        ("IŞIK İzmir Irmak İLK", "tr", "ışık izmir irmak ırmak", "ışık izmir ırmak ilk"),
        ("STRASSE Maße Masse MASSE", "de", "straße maße masse", "straße maße masse masse"),
        ("Fußball FUSSBALL Straße", "de", "strasse", "fußball fußball strasse"),
    ],
)
def test_case_is_folded_as_the_language_does(text, language, known, forms):
    store, vectors = given_vectors(text, known, language)
    lexicon = Lexicon(store, vectors)
    assert [lexicon.forms[form] for form in lexicon.form[store.tokens]] == forms.split()


def test_the_first_rules_are_kept():
    tokeniser = stored_rules({"rules": 1, "cased": True}, "model").tokeniser(["wo", "n't"])
    assert tokeniser.lists(["won't کتاب\u200cها 我们喜欢"]) == [["won't", "کتاب", "ها", "我们喜欢"]]
    assert tokeniser.spans(pl.Series(["我们!"]))["word"].to_list() == ["我", "们", "!"]


def test_stems_follow_the_language():
    assert Rules(language="de").stems(["Häuser", "Haus"]) == ["haus", "haus"]
    assert Rules(language="sw").stems(["Cats"]) == ["cats"]


@pytest.mark.parametrize(
    ("given_code", "text", "code"),
    [
        (None, "Sie spielt Bratsche im Orchester.", "de"),
        (None, "猫が好きです。", "ja"),
        (None, "The zorb is here", "en"),
        (None, "123 456", "en"),
        ("pt_BR", "It rains.", "pt"),
        ("German", "It rains.", "de"),
    ],
)
def test_the_language_is_given_or_clearly_detected(given_code, text, code):
    assert chosen_language(given_code, [text]) == code


def test_a_code_with_no_rules_is_pointed_out(caplog):
    assert chosen_language("tr", []) == "tr"
    assert not caplog.text
    assert chosen_language("tur", []) == "tur"
    assert "No rules are known for the language 'tur'" in caplog.text


def test_what_is_no_language_is_refused():
    with pytest.raises(InputError, match=r"ISO 639.*'utf8'"):
        chosen_language("utf8", [])
