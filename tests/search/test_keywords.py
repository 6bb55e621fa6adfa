"""Keywords match what people type. The encoder here knows no real word, so only they can put the right text first."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewword.search.collection import Collection
from fewword.search.index import write_index
from fewword.search.keywords import keys_of, phrase_pattern, query_keys
from fewword.search.query import Index
from fewword.sentences.api import SentenceEncoder

# For each language: its texts, each with the queries that must find it first.
TEXTS = {
    "en": {
        "A letter from the WHO lies on the desk": ["WHO", "WHO letter"],
        "We saw The Who play in June": ["the who"],
        "Send broken screens to IT on Monday": ["IT"],
        "Ask the man who fixed it for the key": [],
        "A box of vitamin A is in the safe under the stairs": ["vitamin A", "vitamin a"],
        "Vitamin D is kept beside the front door in winter": ["vitamin D", "vitamin d"],
        "Vitamin C ran out": [],
        "The server that nobody likes is written in C++": ["C++", "c++"],
        "The client is written in C#": ["C#"],
        "The boot loader of the old machine is in C": [],
        "Three bags of AB+ came with the morning van": ["AB+"],
        "No AB- is left": ["AB-"],
        "One bag of O- came later than the others": ["O-"],
        "Five bags of O+ came": ["O+"],
        "Zoë runs the café in Malmö": ["cafe", "Malmo", "ZOE", "café"],
        "The cafeteria in Malta is shut": [],
        "Łódź and Tromsø have depots": ["Lodz", "tromso"],
    },
    "fr": {
        "La pêche ferme en mars.": ["pêche"],
        "Ce péché est ancien.": ["péché"],
        "L'élève cherche la forêt.": ["eleve", "foret", "élèves"],
    },
    "th": {
        "ทุกคนใช้VPNจากที่บ้าน": ["VPN", "บ้าน"],
        "ซื้อปั๊มรุ่นXK200มาเมื่อวานนี้": ["XK200"],
        "ซื้อปั๊มรุ่นXK300": ["xk300"],
    },
    "ko": {
        "승강기는 오늘 점검합니다.": ["승강기"],
        "펌프가 고장났습니다.": ["펌프"],
        "물을 잠그세요.": ["물"],
    },
    "zh": {"请注意安全出口。": ["安全"], "保安在门口。": ["保安"], "这个问题很难，要用VPN。": ["问题", "VPN"]},
}


@pytest.mark.parametrize("code", TEXTS)
def test_each_query_finds_its_text_first(code, small_encoder, tmp_path):
    texts = list(TEXTS[code])
    documents = pl.DataFrame({"id": texts, "title": "", "text": texts})
    write_index(Collection.of(documents), SentenceEncoder.of_any(small_encoder), tmp_path / "index", code)
    index = Index(tmp_path / "index")
    wanted = {query: text for text, queries in TEXTS[code].items() for query in queries}
    assert {query: index.search(query)[0]["id"] for query in wanted} == wanted
    assert all(len(index.bm25_ranking(query)(10).rows) for query in wanted)


def test_a_korean_noun_matches_with_another_particle():
    assert "펌프" in set(query_keys("펌프를", "ko")) & set(query_keys("펌프가", "ko"))


def test_stop_words_count_only_alone_or_in_capitals():
    assert query_keys("What is a pump?", "en") == query_keys("WHAT IS A PUMP", "en") == ["pump"]
    assert query_keys("How do I reach IT", "en") == ["reach", "IT"]
    assert len(query_keys("to be or not to be", "en")) == 6


@given(st.text("aAiIé中安승บ้า+#-.'(\\[ \u00ad", max_size=12), st.sampled_from(["en", "fr", "th"]))
def test_any_query_has_a_pattern_and_keys_that_its_own_text_has(query, language):
    pl.Series([query]).str.contains(phrase_pattern(query, language))
    own = keys_of(pl.Series([query, query.lower()]), language)["key"]
    assert set(query_keys(query, language)) <= set(own)
