"""What depends on a text's language: finding it, lower case, stems and stop words."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import Stemmer
from pydantic import AfterValidator

from fewword.errors import InputError
from fewword.text.characters import without_surrogates

log = logging.getLogger(__name__)

ENGLISH = "en"
NAMES = {
    "af": "Afrikaans",
    "ar": "Arabic",
    "bg": "Bulgarian",
    "bn": "Bengali",
    "ca": "Catalan",
    "cs": "Czech",
    "da": "Danish",
    "de": "German",
    "el": "Greek",
    "en": "English",
    "es": "Spanish",
    "et": "Estonian",
    "eu": "Basque",
    "fa": "Persian",
    "fi": "Finnish",
    "fr": "French",
    "he": "Hebrew",
    "hi": "Hindi",
    "hr": "Croatian",
    "hu": "Hungarian",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "km": "Khmer",
    "ko": "Korean",
    "lo": "Lao",
    "lt": "Lithuanian",
    "my": "Burmese",
    "nl": "Dutch",
    "no": "Norwegian",
    "pl": "Polish",
    "pt": "Portuguese",
    "ro": "Romanian",
    "ru": "Russian",
    "sr": "Serbian",
    "sv": "Swedish",
    "sw": "Swahili",
    "ta": "Tamil",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "ur": "Urdu",
    "vi": "Vietnamese",
    "zh": "Chinese",
}
DOTTED_I = ("az", "tr")  # These have an i with a dot and one without, in both cases.
SAMPLE_TEXTS = 100
SAMPLE_CHARACTERS = 30_000  # shared among those texts
SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?؟।])\s|(?<=[。！？])")
LETTER = re.compile(r"[^\s\d]")  # or mark
SYLLABLE = re.compile("[\u3040-\ud7af]")  # of Chinese, Japanese or Korean; each says as much as three letters
LEAST_CHANCE = 0.25
LEAST_CHANCE_IF_RARE = 0.8  # for a language that NAMES lacks; codes and made-up words are often taken for one
LEAD_OVER_ENGLISH = 10


def language_code(given: str) -> str:
    """`de`, from `de`, `de-AT`, `de_DE` or `German`."""
    code = re.split("[-_]", given.strip().lower())[0]
    code = {name.lower(): known for known, name in NAMES.items()}.get(code, code)
    if not re.fullmatch("[a-z]{2,3}", code):
        raise ValueError("expected a language's ISO 639 code, such as en, de or zh")
    return "no" if code == "nb" else code


Language = Annotated[str, AfterValidator(language_code)]


def language_name(code: str) -> str:
    return f"{NAMES[code]} ({code})" if code in NAMES else code


@cache
def _detector() -> Any:
    """It chooses among the languages with a two-letter code. The others are mostly close relatives of these."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    detector.set_languages([code for code in detector.nb_classes if len(code) == 2])
    return detector


@cache
def _warn_if_unknown(code: str) -> None:
    """Once for each code. It may be a rare language's, but `jp` and `tur` are more often slips."""
    if code not in NAMES and not stop_words(code):
        log.warning("No rules are known for the language %r. Most go by two letters, such as ja, tr or zh.", code)


def _likeliest(text: str) -> tuple[str, bool]:
    """The text's likeliest language, and whether that is clear.

    Another language brings other models and another space, so it must be far likelier than English.
    """
    chances = dict(_detector().rank(text))
    best = max(chances, key=lambda code: chances[code])
    least = LEAST_CHANCE if best in NAMES else LEAST_CHANCE_IF_RARE
    to_beat = 0 if best == ENGLISH else LEAD_OVER_ENGLISH * chances[ENGLISH]
    return best, chances[best] > max(least, to_beat)


def languages_of(texts: Sequence[str]) -> set[str]:
    """The likeliest one of each text."""
    return {_likeliest(without_surrogates(text))[0] for text in texts}


def _length(text: str) -> int:
    return len(LETTER.findall(text)) + 2 * len(SYLLABLE.findall(text))


def _without_minorities(text: str) -> str:
    """The sentences vote by their length, and those that are clearly in a losing language are left out.

    The detector counts bytes, so in a mixture a little of a rare script would outweigh all the rest.
    """
    by_language: dict[str, str] = defaultdict(str)
    unclear = ""
    for sentence in filter(str.strip, SENTENCE_BREAK.split(text)):
        code, is_clear = _likeliest(sentence)
        if is_clear:
            by_language[code] += f"{sentence} "
        else:
            unclear += f"{sentence} "
    code, is_clear = _likeliest(unclear)  # Short lines may show their language only together.
    if is_clear or code == ENGLISH:
        by_language[code] += unclear
        unclear = ""
    return max(by_language.values(), key=_length, default="") + unclear


def chosen_language(given: str | None, texts: Sequence[str]) -> str:
    """The language that was given, or else the one that most of the text is in. That one is named in the log."""
    if given:
        try:
            code = language_code(given)
        except ValueError as error:
            raise InputError(f"language: {error}, found {given!r}.") from None
        _warn_if_unknown(code)
        return code
    if not any(texts):
        return ENGLISH
    sample = [text for text in texts[:: 1 + len(texts) // SAMPLE_TEXTS] if text]
    joined = "\n".join(text[: SAMPLE_CHARACTERS // len(sample)] for text in sample)
    best, is_clear = _likeliest(_without_minorities(without_surrogates(joined)))
    code = best if is_clear else ENGLISH
    how = "detected" if code == best else "assumed, since the text does not show it clearly"
    log.info("Language: %s, %s. --language names another.", language_name(code), how)
    return code


def warn_if_another(given: str | None, trained: str) -> None:
    """A model reads words as it did in training, whatever language a later text is said to be in."""
    if given and (code := chosen_language(given, [])) != trained:
        log.warning("The model was trained on %s, and may do badly on %s.", language_name(trained), language_name(code))


def lower_case(word: str, language: str) -> str:
    """Python's own `lower` gives İ a second dot, and does not know Turkish."""
    if language in DOTTED_I:
        word = word.replace("I", "ı")
    return word.replace("İ", "i").lower()


def stems_in(language: str, words: list[str]) -> list[str]:
    """Snowball's stems of words in lower case. In a language that it has no rules for, a word is its own stem."""
    try:
        return Stemmer.Stemmer(language).stemWords(words)
    except KeyError:
        return words


@cache
def stop_words(language: str) -> list[str]:
    """The short lists of bm25s come first. The others also hold some words that a search may ask for."""
    import stopwordsiso
    from bm25s import stopwords

    name = "EN_PLUS" if language == ENGLISH else NAMES.get(language, "").upper()
    return sorted(getattr(stopwords, f"STOPWORDS_{name}", None) or stopwordsiso.stopwords(language))
