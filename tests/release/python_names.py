"""The documented Python names, and the calls whose answers are recorded."""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import fewword

CALLABLES = (
    *("load", "words.train", "tagger.train", "sentences.train"),
    *("WordModel.infer", "WordModel.infer_many", "WordModel.extend", "Tagger.tag", "SentenceEncoder.encode"),
    *("SentenceVectorizer", "SentenceVectorizer.fit", "SentenceVectorizer.transform"),
)
MODEL_FOLDERS = (
    *("words", "words-hice"),
    *("tagger", "tagger-with-encoder", "tagger-with-words"),
    *("sentences", "sentences-with-words"),
)
INFERENCE_FIELDS = ("word", "vector", "confidence", "contexts_used", "neighbours", "error")


def signature_of(name):
    """Each argument's default, and its position if it can be given by position."""
    arguments = {}
    for position, parameter in enumerate(inspect.signature(attrgetter(name)(fewword)).parameters.values()):
        argument = {"required": parameter.default is parameter.empty}
        if not argument["required"]:
            argument["default"] = repr(parameter.default)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            argument["position"] = position
        arguments[parameter.name] = argument
    return arguments


def as_plain(value):
    """With lists in place of arrays, as JSON would hold it."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def texts():
    return [*Path("inputs/texts.txt").read_text(encoding="utf-8").splitlines(), ""]


def queries():
    return [json.loads(line) for line in Path("inputs/queries.jsonl").read_text().splitlines()]


def _fields(inference):
    return {name: getattr(inference, name) for name in INFERENCE_FIELDS}


def _word_answers(model):
    pairs = [(query["word"], query["contexts"]) for query in queries()]
    table = model.extend("inputs/new.txt", "out/plus.txt", vectors="inputs/vectors.txt", min_count=1)
    return {
        "infer": _fields(model.infer(*pairs[0], spelling=False, placed=True)),
        "infer_many": [_fields(inference) for inference in model.infer_many(pairs)],
        "extend": table.to_dicts(),
    }


def _tagger_answers(model):
    return {
        "labels": model.labels,
        "one": model.tag(texts()[0]),
        "several": model.tag([*texts()[1:], ["already", ",", "maybe", "split"]], threshold=0.7),
    }


def _sentence_answers(model):
    return {"dimensions": model.dimensions, "one": model.encode(texts()[0]), "several": model.encode(texts())}


def answers_of(model):
    """What every documented method and attribute of a loaded model gives."""
    if isinstance(model, fewword.WordModel):
        answers = _word_answers(model)
    elif isinstance(model, fewword.Tagger):
        answers = _tagger_answers(model)
    else:
        assert isinstance(model, fewword.SentenceEncoder)
        answers = _sentence_answers(model)
    return as_plain(answers | {"space_id": model.space_id, "version": model.version})
