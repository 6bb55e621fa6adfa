"""The `fewword words` commands. They call the library directly: no server, and no file but those asked for."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fewword.cli import options
from fewword.cli.compare import compare
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError
from fewword.formats.atomic_output import check_output

if TYPE_CHECKING:
    from fewword.words.api import WordModel

app = typer.Typer(help="A glossary, and vectors for new words.", no_args_is_help=True, rich_markup_mode=None)

SHOWN_WORDS = 15
VECTOR_FILE = re.compile(r"\.(txt|vec|bin)(\.(gz|bz2|xz))?$")
QUERIES_A_BATCH = 2_000
WordList = Annotated[Path | None, typer.Option(metavar="FILE", help="Only these words or phrases, one a line.")]


def _open_model(model: str, out: Path | None = None) -> "WordModel":
    """Open the model, and refuse an output that would be written inside its folder."""
    from fewword.loading import model_folder
    from fewword.words.api import WordModel

    folder = model_folder(model)
    if out:
        check_output(out, [folder])
    return WordModel.open(folder)


def _model_for(sentences: list[str], language: str | None, model: str | None, out: Path | None = None) -> "WordModel":
    """The model that is named, or else the default one for the sentences' language."""
    from fewword.text.languages import chosen_language, warn_if_another
    from fewword.words.api import WordModel
    from fewword.words.default_model import default_predictor

    if model is None:
        return WordModel(default_predictor(chosen_language(language, sentences)))
    opened = _open_model(model, out)
    warn_if_another(language, opened.vectors.rules.language)
    return opened


@app.command()
@options.reads_files
def glossary(
    reading: options.Reading,
    corpus: options.Corpus,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    words: WordList = None,
    decisions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A glossary.csv with yes, no or a meaning under `decision`.")
    ] = None,
    max_words: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first so many terms.")] = None,
    model: Annotated[str | None, typer.Option("--model", metavar="MODEL", help="A words model, for `like`.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Nothing is drawn at random, so any seed gives the same.")] = 0,
    as_json: options.AsJson = False,
) -> None:
    """The text's terms, names, abbreviations and slang with their meanings, and synonyms for a search engine."""
    from fewword.glossary.build import glossary

    chosen: dict[str, Any] = {"words": words, "decisions": decisions, "max_words": max_words}
    table = glossary(corpus, out, model=_open_model(model, out) if model else None, **chosen, **dict(reading)).table
    shown = table if as_json else table.head(SHOWN_WORDS).select("term", "kind", "count", "means", "confidence", "like")
    print_table(shown.to_dicts(), as_json)


@app.command()
@options.reads_files
def extend(
    reading: options.Reading,
    corpus: options.Corpus,
    out: Annotated[Path, typer.Option(metavar="FILE|DIR", help="The vector file, or the encoder, to write.")],
    vectors: options.VectorFile = None,
    model: options.OptionalModel = None,
    encoder: options.Encoder = None,
    reader: Annotated[
        str | None, typer.Option(metavar="ENCODER", help="The masked language model that explains new tokens, or none.")
    ] = None,
    glossary: options.Glossary = None,
    min_count: Annotated[int, typer.Option(min=1, metavar="N", help="Leave out rarer words.")] = 2,
    words: WordList = None,
    exclude: Annotated[str | None, typer.Option(metavar="REGEX", help="Leave out words with a match.")] = None,
    max_words: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the most frequent; 1,000 for tokens.")
    ] = None,
    new_only: Annotated[bool, typer.Option("--new-only", help="Write only the new words.")] = False,
    min_confidence: Annotated[float, typer.Option(min=0, max=1, metavar="P", help="Leave out less sure words.")] = 0.0,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Add the words that the vectors lack. Without --model, one is fitted on the corpus first.

    With neither --vectors nor --model, add them as tokens to --encoder, or to the default encoder.
    """
    budget = options.one_budget(steps, minutes, model)
    if model and encoder:
        raise InputError("A model brings its own encoder, if it has one. Leave out --encoder, or else --model.")
    if reader and (model or vectors):
        raise InputError("--reader is for new tokens. With --vectors, --encoder reads the contexts.")
    filters = {"min_count": min_count, "exclude": exclude, "max_words": max_words, "min_confidence": min_confidence}
    if model:
        keywords: dict[str, Any] = {"words": words, "new_only": new_only, "seed": seed, **filters, **dict(reading)}
        table = _open_model(model, out).extend(corpus, out, vectors=vectors, glossary=glossary, **keywords)
    elif vectors:
        from fewword.words.settings import ExtendSettings, TrainSettings
        from fewword.words.training import train_and_extend

        settings = ExtendSettings.parse(filters | {"seed": seed}, "extend")
        training = TrainSettings.parse(budget | {"seed": seed, "encoder": encoder}, "extend")
        table = train_and_extend(corpus, out, vectors, words, reading, training, settings, new_only, glossary)
    else:
        if new_only or filters.pop("min_confidence"):
            raise InputError("--new-only and --min-confidence are for vector files. Give --vectors or --model.")
        if VECTOR_FILE.search(out.name):
            raise InputError(
                f"{out}: this names a vector file, so give --vectors or --model; or name a folder for an encoder."
            )
        from fewword.tokens.extend import extend_encoder
        from fewword.words.settings import TokenSettings

        chosen = TokenSettings.parse(filters | budget | {"encoder": encoder, "reader": reader, "seed": seed}, "extend")
        table = extend_encoder(corpus, out, words, reading, chosen, glossary)
    if as_json:
        print_json(table.to_dicts())
    elif model or vectors:
        shown = table.filter(table["error"].is_null()).head(SHOWN_WORDS).drop("error", "contexts_used")
        print_table(shown.with_columns(shown["neighbours"].list.head(5)).to_dicts())
    else:
        print_table(table.filter("added").head(SHOWN_WORDS).select("word", "count", "means", "neighbours").to_dicts())


@app.command()
@options.reads_files
def train(
    reading: options.Reading,
    corpus: options.Corpus,
    out: options.ModelOut,
    vectors: options.VectorFile = None,
    encoder: options.Encoder = None,
    preset: options.Preset = None,
    device: options.Device = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train a model. Without --vectors, skip-gram vectors are trained on the corpus first."""
    budget = options.one_budget(steps, minutes)
    from fewword.words.training import train

    chosen: dict[str, Any] = {"preset": preset, "device": device, "seed": seed}
    trained = train(corpus, out, vectors=vectors, encoder=encoder, **chosen, **budget, **dict(reading))
    print_table(trained.held_out, as_json)


def _infer_file(
    path: Path, encoding: str | None, language: str | None, model: str | None, spelling: bool, placed: bool
) -> None:
    from fewword.words.api import read_queries

    queries = read_queries(path, encoding)
    loaded = _model_for([sentence for _, sentences in queries for sentence in sentences], language, model)
    for first in range(0, len(queries), QUERIES_A_BATCH):
        for result in loaded.infer_many(queries[first : first + QUERIES_A_BATCH], spelling=spelling, placed=placed):
            print_json(result.as_json())


@app.command()
def infer(
    word: Annotated[str | None, typer.Argument(metavar="WORD")] = None,
    sentences: Annotated[list[str] | None, typer.Argument(metavar="SENTENCE...", help="With the word or ___.")] = None,
    model: options.OptionalModel = None,
    input_file: Annotated[Path | None, typer.Option("--input", metavar="FILE", help="JSON Lines of words.")] = None,
    no_spelling: Annotated[bool, typer.Option("--no-spelling", help="Use the contexts alone.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page that explains the vector.")] = None,
    placed: Annotated[bool, typer.Option("--placed", help="The vector as extend would write it.")] = False,
    encoding: options.Encoding = None,
    language: options.Language = None,
    as_json: options.AsJson = False,
) -> None:
    """A vector for one word from its sentences, or for each line of --input. It needs no --model."""
    if html and input_file:
        raise InputError("--html explains one word; give the word and its sentences in place of --input.")
    if input_file and word is None:
        _infer_file(input_file, encoding, language, model, not no_spelling, placed)
        return
    if input_file or word is None or not sentences:
        raise InputError("Give a word and at least one sentence, or else --input FILE.")
    loaded = _model_for(sentences, language, model, html)
    result = loaded.infer(word, sentences, spelling=not no_spelling, placed=placed)
    if as_json:
        print_json(result.as_json())
    if result.error:
        raise InputError(f"{word}: {result.error}.")
    if html:
        from fewword.report.pages import write_page
        from fewword.words.explain import explain

        explanation = explain(loaded.predictor, word, sentences, not no_spelling, placed)
        write_page("explanation.html", html, answer=result, **explanation)
    if not as_json:
        used = f"{result.contexts_used} of {len(sentences)}"
        row = {"word": word, "sentences used": used, "confidence": result.confidence, "neighbours": result.neighbours}
        print_table([row | {"means": result.means} if result.means else row])


@app.command()
@options.reads_files
def adapt(
    reading: options.Reading,
    corpus: options.Corpus,
    model: options.Model,
    source: Annotated[
        list[Path], typer.Option(metavar="CORPUS", help="What the model was trained on; may be repeated.")
    ],
    out: options.ModelOut,
    method: Annotated[
        Literal["fine-tune", "maml"] | None, typer.Option(help="By default fine-tune, which did better.")
    ] = None,
    second_order: Annotated[bool, typer.Option("--second-order", help="MAML with its exact gradient.")] = False,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Adapt a model to a new corpus. The original weights are kept if held-out words do not gain."""
    budget = options.one_budget(steps, minutes)
    from fewword.loading import model_folder
    from fewword.words.settings import AdaptSettings
    from fewword.words.training import adapt_files

    if second_order and method == "fine-tune":
        raise InputError("--second-order is a kind of MAML. Leave it out, or else --method.")
    chosen = {"method": "maml" if second_order else method or "fine-tune", "second_order": second_order}
    settings = AdaptSettings.parse(budget | chosen | {"seed": seed}, "adapt")
    outcome = adapt_files(model_folder(model), corpus, source, out, settings, reading)
    if as_json:
        print_json(outcome)
    else:
        print_table([{key: value for key, value in outcome.items() if key != "verdict"}])


@app.command()
def neighbours(
    words: Annotated[list[str], typer.Argument(metavar="WORD...")],
    model: options.OptionalModel = None,
    vectors: options.VectorFile = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many to show for each word.")] = 10,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="Of the words; by default English.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """The nearest words in a vector file or a model; with neither, in the default pretrained model."""
    if model and vectors:
        raise InputError("Give either --vectors or --model.")
    from fewword.loading import model_folder
    from fewword.words.neighbours import neighbours_in

    rows = neighbours_in(words, model_folder(model) if model else None, vectors, top, language)
    if as_json:
        print_json(rows)
    else:
        shown = [[f"{near['word']} {near['cosine']:.2f}" for near in row["neighbours"]] for row in rows]
        print_table([{"word": row["word"], "neighbours": near} for row, near in zip(rows, shown, strict=True)])
    if missing := [row["word"] for row in rows if not row["neighbours"]]:
        raise InputError(f"{vectors or model}: has no vector for {', '.join(missing)}. `words infer` guesses one.")


app.command()(compare)
