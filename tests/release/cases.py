"""What each release's stored things are asked: a case's name, its way to ask, and that way's argument."""

from tests.release.answers import command, corrections, model, registered, registry, vectorizer

WORDS = "--model models/words-hice"
TAGGER = "--model models/tagger"
SENTENCES = "--model models/sentences"
BODY = "--text-column body"
INFER = "words infer quux 'bakik quux dokak mitok.' 'pabuk ___ tigok gamik.'"
EXTEND = f"words extend inputs/new.csv {BODY} --vectors inputs/vectors.txt --seed 1 --out out/plus.txt"
COMPARE = f"words compare inputs/speeches.csv {BODY} --by party --word freedom trade --cluster speaker --seed 1"
SEARCH = "sentences search 'pabuk tigok' --json --in"

FIRST_MODELS = (
    *("words", "words-hice"),
    *("tagger", "tagger-with-encoder", "tagger-with-words"),
    *("sentences", "sentences-with-words"),
)
LATER_MODELS = (
    *("words-with-encoder", "words-paper"),
    *("tagger-with-corrections", "tagger-with-tuned-encoder", "tagger-paper", "tagger-saved-again"),
    *("sentences-paper", "sentences-adapted"),
    *("tokens", "tokens-byte-level"),
)

FIRST = {
    **{name: (model, f"models/{name}") for name in FIRST_MODELS},
    "infer": (command, f"{INFER} {WORDS} --json"),
    "extend given vectors": (command, f"{EXTEND} {WORDS}"),
    "compare": (command, f"{COMPARE} {WORDS} --out out/groups.csv --json"),
    "tag": (command, f"tagger tag inputs/texts.txt {TAGGER}"),
    "evaluate on gold tokens": (command, f"tagger evaluate inputs/gold.conll {TAGGER} --tune 20 --seed 1 --json"),
    "encode as npy": (command, f"sentences encode inputs/texts.txt {SENTENCES} --out out/vectors.npy"),
    "search what the release encoded": (command, f"{SEARCH} inputs/encoded.parquet {SENTENCES}"),
    "vectorizer": (vectorizer, "vectorizer.pickle"),
    "registry": (registry, "workspace"),
    "registered words": (registered, "models:/words@champion"),
    "registered tagger": (registered, "models:/tagger@champion"),
    "registered sentences": (registered, "models:/sentences/1"),
}
LATER = {
    **{name: (model, f"models/{name}") for name in LATER_MODELS},
    "infer in Chinese": (command, "words infer --input inputs/queries-zh.jsonl --model models/words-zh"),
    "extend in Chinese": (command, "words extend inputs/new-zh.txt --model models/words-zh --new-only --out out/a.txt"),
    "tag in German": (command, "tagger tag inputs/texts-de.txt --model models/tagger-de"),
    "generate": (command, "sentences generate 'bakik dokak mitok.' --model models/sentences-paper --seed 1"),
    "neighbours of a new token": (command, "words neighbours zorblat --model models/tokens --json"),
    "search an index": (command, f"{SEARCH} indexes/tickets"),
    "search an index by its columns": (command, f"{SEARCH} indexes/tickets --where site=Leeds --where year=2021"),
    "search an index in German": (command, "sentences search 'die Gärten' --json --in indexes/de"),
    "evaluate on corrections": (command, f"tagger evaluate inputs/corrections.jsonl {TAGGER} --json"),
    "train with corrections": (corrections, "inputs/corrections.jsonl"),
    "registered tokens": (registered, "models:/tokens@champion"),
}
CASES = {"33e83ef": FIRST, "ad1636d": FIRST | LATER}

WIDER_TOLERANCES = {
    "compare": 0.005,  # The least change in a number can move a count of resamples by a step.
    "tokens-byte-level": 0.01,  # This model computes in half precision, and an index stores some numbers so.
    **{name: 0.01 for name in LATER if name.startswith("search an index")},
}


# The release's answer was wrong in these places. It cut a long text short.
CORRECTED = {"registered tokens": ("answer[2].vector",)}
