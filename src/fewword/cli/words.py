"""The `fewword words` commands. They call the library directly: no server, and no file but those asked for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewword.cli import options
from fewword.cli.compare import compare
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError

if TYPE_CHECKING:
    from fewword.words.api import WordModel

app = typer.Typer(help="Vectors for new words.", no_args_is_help=True, rich_markup_mode=None)

SHOWN_WORDS = 15
QUERIES_A_BATCH = 2_000


def _open_model(model: str, out: Path | None = None) -> "WordModel":
    """Open the model, and refuse an output that would be written inside its folder."""
    from fewword.formats.output import check_output
    from fewword.loading import model_folder
    from fewword.words.api import WordModel

    folder = model_folder(model)
    if out:
        check_output(out, [folder])
    return WordModel.open(folder)


@app.command()
def extend(
    corpus: options.Corpus,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The vector file to write.")],
    vectors: options.VectorFile = None,
    model: options.OptionalModel = None,
    min_count: Annotated[int, typer.Option(min=1, metavar="N", help="Leave out rarer words.")] = 2,
    words: Annotated[Path | None, typer.Option(metavar="FILE", help="Only these words or phrases, one a line.")] = None,
    exclude: Annotated[str | None, typer.Option(metavar="REGEX", help="Leave out words with a match.")] = None,
    max_words: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the most frequent.")] = None,
    new_only: Annotated[bool, typer.Option("--new-only", help="Write only the new words.")] = False,
    min_confidence: Annotated[float, typer.Option(min=0, max=1, metavar="P", help="Leave out less sure words.")] = 0.0,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Add the words that the vectors lack. Without --model, one is fitted on the corpus first."""
    budget = options.one_budget(steps, minutes, model)
    filters = {"min_count": min_count, "exclude": exclude, "max_words": max_words, "min_confidence": min_confidence}
    reading = {"text_column": text_column, "encoding": encoding, "sheet": sheet}
    if model:
        keywords: dict[str, Any] = {"words": words, "new_only": new_only, "seed": seed, **filters, **reading}
        table = _open_model(model, out).extend(corpus, out, vectors=vectors, **keywords)
    elif vectors:
        from fewword.text.sentences import IngestSettings
        from fewword.words.settings import ExtendSettings, TrainSettings
        from fewword.words.training import train_and_extend

        settings = ExtendSettings.parse(filters | {"seed": seed}, "extend")
        training = TrainSettings.parse(budget | {"seed": seed}, "extend")
        ingest = IngestSettings.parse(reading, "extend")
        table = train_and_extend(corpus, out, vectors, words, ingest, training, settings, new_only)
    else:
        raise InputError("Give --vectors, --model or both: there is nothing to extend.")
    if as_json:
        print_json(table.to_dicts())
    else:
        shown = table.filter(table["error"].is_null()).head(SHOWN_WORDS).drop("error", "contexts_used")
        print_table(shown.with_columns(shown["neighbours"].list.head(5)).to_dicts())


@app.command()
def train(
    corpus: options.Corpus,
    out: options.ModelOut,
    vectors: options.VectorFile = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train a model. Without --vectors, skip-gram vectors are trained on the corpus first."""
    budget = options.one_budget(steps, minutes)
    from fewword.words.training import train

    trained = train(
        corpus, out, vectors=vectors, text_column=text_column, encoding=encoding, sheet=sheet, seed=seed, **budget
    )
    print_table(trained.held_out, as_json)


def _infer_file(path: Path, encoding: str | None, model: str, spelling: bool, placed: bool) -> None:
    from fewword.words.api import read_queries

    queries = read_queries(path, encoding)
    loaded = _open_model(model)
    for first in range(0, len(queries), QUERIES_A_BATCH):
        for result in loaded.infer_many(queries[first : first + QUERIES_A_BATCH], spelling=spelling, placed=placed):
            print_json(result.as_json())


@app.command()
def infer(
    model: options.Model,
    word: Annotated[str | None, typer.Argument(metavar="WORD")] = None,
    sentences: Annotated[list[str] | None, typer.Argument(metavar="SENTENCE...", help="With the word or ___.")] = None,
    input_file: Annotated[Path | None, typer.Option("--input", metavar="FILE", help="JSON Lines of words.")] = None,
    no_spelling: Annotated[bool, typer.Option("--no-spelling", help="Use the contexts alone.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page that explains the vector.")] = None,
    placed: Annotated[bool, typer.Option("--placed", help="The vector as extend would write it.")] = False,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """A vector for one word from its sentences, or for each line of --input."""
    if html and input_file:
        raise InputError("--html explains one word; give the word and its sentences in place of --input.")
    if input_file and word is None:
        _infer_file(input_file, encoding, model, not no_spelling, placed)
        return
    if input_file or word is None or not sentences:
        raise InputError("Give a word and at least one sentence, or else --input FILE.")
    loaded = _open_model(model, html)
    result = loaded.infer(word, sentences, spelling=not no_spelling, placed=placed)
    if as_json:
        print_json(result.as_json())
    if result.error:
        raise InputError(f"{word}: {result.error}.")
    if html:
        from fewword.report.pages import write_page

        write_page("explanation.html", html, confidence=result.confidence, **loaded.explain(word, sentences))
    if not as_json:
        used = f"{result.contexts_used} of {len(sentences)}"
        row = {"word": word, "sentences used": used, "confidence": result.confidence, "neighbours": result.neighbours}
        print_table([row])


@app.command()
def adapt(
    corpus: options.Corpus,
    model: options.Model,
    source: Annotated[list[Path], typer.Option(metavar="CORPUS", help="The text that the model was trained on.")],
    out: options.ModelOut,
    second_order: Annotated[bool, typer.Option("--second-order", help="The exact MAML gradient; slower.")] = False,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Adapt a model to a new corpus by MAML. The original weights are kept if held-out words do not gain."""
    budget = options.one_budget(steps, minutes)
    from fewword.loading import model_folder
    from fewword.text.sentences import IngestSettings
    from fewword.words.settings import AdaptSettings
    from fewword.words.training import adapt_files

    settings = AdaptSettings.parse(budget | {"second_order": second_order, "seed": seed}, "adapt")
    reading = IngestSettings(text_column=text_column, encoding=encoding, sheet=sheet)
    outcome = adapt_files(model_folder(model), corpus, source, out, settings, reading)
    if as_json:
        print_json(outcome)
    else:
        print_table([{key: value for key, value in outcome.items() if key != "verdict"}])


app.command()(compare)
