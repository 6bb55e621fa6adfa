"""The `fewword words` commands. They call the library directly: no server, and no file but those asked for."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from fewword.cli import options
from fewword.cli.compare import compare
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError, Tally

app = typer.Typer(help="Vectors for new words.", no_args_is_help=True, rich_markup_mode=None)

SHOWN_WORDS = 15
QUERIES_A_BATCH = 2_000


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
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Add the words that the vectors lack. Without --model, one is fitted on the corpus first."""
    from fewword.words.settings import ExtendSettings, TrainSettings

    if not (vectors or model):
        raise InputError("Give --vectors, --model or both: there is nothing to extend.")
    budget = options.one_budget(steps, minutes, model)
    filters = {"min_count": min_count, "exclude": exclude, "max_words": max_words, "min_confidence": min_confidence}
    settings = ExtendSettings.parse(filters | {"seed": seed}, "extend")
    training = TrainSettings.parse(budget | {"seed": seed}, "extend")
    from fewword.formats.output import check_output
    from fewword.loading import model_folder
    from fewword.words.extend import extend_files
    from fewword.words.folder import open_model
    from fewword.words.training import fit_to_store

    folder = model_folder(model) if model else None
    check_output(out, [folder])
    table = extend_files(
        open_model(folder) if folder else lambda store, name, known: fit_to_store(store, name, known, training),
        corpus,
        vectors,
        out,
        settings,
        listed=words,
        new_only=new_only,
        text_column=text_column,
    )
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
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train a model. Without --vectors, skip-gram vectors are trained on the corpus first."""
    budget = options.one_budget(steps, minutes)
    from fewword.words.card import dev_rows
    from fewword.words.folder import open_model
    from fewword.words.training import train

    train(corpus, out, vectors=vectors, text_column=text_column, seed=seed, **budget)
    print_table(dev_rows(open_model(out)), as_json)


def _infer_file(path: Path, model: str, spelling: bool, placed: bool) -> None:
    from fewword.formats.jsonl import read_records
    from fewword.formats.opening import open_source
    from fewword.loading import model_folder
    from fewword.words.api import WordModel, checked_query

    with open_source(path) as source:  # every line is checked before any is answered
        queries = [
            checked_query(record.get("word"), record.get("contexts"), f"{path}, line {line}")
            for line, record in read_records(source, Tally())
        ]
    if not queries:
        raise InputError(f"{path}: empty; expected a JSON object with `word` and `contexts` on each line.")
    loaded, waiting = WordModel.open(model_folder(model)), iter(queries)
    while batch := list(islice(waiting, QUERIES_A_BATCH)):
        for result in loaded.infer_many(batch, spelling=spelling, placed=placed):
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
    as_json: options.AsJson = False,
) -> None:
    """A vector for one word from its sentences, or for each line of --input."""
    if html and input_file:
        raise InputError("--html explains one word; give the word and its sentences in place of --input.")
    if input_file and word is None:
        _infer_file(input_file, model, not no_spelling, placed)
        return
    if input_file or word is None or not sentences:
        raise InputError("Give a word and at least one sentence, or else --input FILE.")
    from fewword.formats.output import check_output
    from fewword.loading import model_folder
    from fewword.words.api import WordModel
    from fewword.words.folder import open_model

    folder = model_folder(model)
    if html:
        check_output(html, [folder])
    predictor = open_model(folder)
    result = WordModel(predictor).infer(word, sentences, spelling=not no_spelling, placed=placed)
    if as_json:
        print_json(result.as_json())
    if result.error:
        raise InputError(f"{word}: {result.error}.")
    if html:
        from fewword.report.pages import write_page
        from fewword.words.explain import explain

        write_page("explanation.html", html, confidence=result.confidence, **explain(predictor, word, sentences))
    if not as_json:
        used = f"{result.contexts_used} of {len(sentences)}"
        print_table(
            [{"word": word, "sentences used": used, "confidence": result.confidence, "neighbours": result.neighbours}]
        )


@app.command()
def adapt(
    corpus: options.Corpus,
    model: options.Model,
    source: Annotated[list[Path], typer.Option(metavar="CORPUS", help="The text that the model was trained on.")],
    out: options.ModelOut,
    second_order: Annotated[bool, typer.Option("--second-order", help="The exact MAML gradient; slower.")] = False,
    text_column: options.TextColumn = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Adapt a model to a new corpus by MAML. The original weights are kept if held-out words do not gain."""
    from fewword.words.settings import AdaptSettings

    settings = AdaptSettings.parse(
        options.one_budget(steps, minutes) | {"second_order": second_order, "seed": seed}, "adapt"
    )
    from fewword.loading import model_folder
    from fewword.words.training import adapt_files

    outcome = adapt_files(model_folder(model), corpus, source, out, settings, text_column)
    if as_json:
        print_json(outcome)
    else:
        print_table([{key: value for key, value in outcome.items() if key != "verdict"}])


app.command()(compare)
