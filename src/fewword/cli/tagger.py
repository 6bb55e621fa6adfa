"""The `fewword tagger` commands. They call the library directly: no server, and no file but those asked for."""

from pathlib import Path
from typing import Annotated

import typer

from fewword.cli import options
from fewword.cli.printing import print_json, print_table
from fewword.cli.tag import tag

app = typer.Typer(help="Highlight words, given only sentence labels.", no_args_is_help=True, rich_markup_mode=None)

Positive = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="The label to highlight; may be repeated.")]


@app.command()
def train(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet, JSON Lines or CoNLL.")],
    out: options.ModelOut,
    label_column: options.LabelColumns = None,
    positive: Positive = None,
    vectors: options.VectorFile = None,
    words_model: options.WordsModel = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="A pretrained encoder: hub name or folder.")
    ] = None,
    text_column: options.TextColumn = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train on labelled sentences. Ends with the held-out score and the top words for each label."""
    from fewword.tagger.settings import Columns, TaggerSettings

    settings = TaggerSettings.parse(options.one_budget(steps, minutes) | {"encoder": encoder, "seed": seed}, "train")
    columns = Columns(text_column=text_column, label_columns=label_column or [], positive=positive or [])
    from fewword.loading import model_folder
    from fewword.tagger.training import train_to_folder

    words = model_folder(words_model) if words_model else None
    facts = train_to_folder(table, out, columns, settings, vectors, words).facts
    if as_json:
        print_json({"held_out": facts["held_out"], "top_words": facts["top_words"]})
        return
    print_table(facts["held_out"])
    for label, top in facts["top_words"].items():
        print(f"Top words for {label}: {', '.join(top)}")


app.command()(tag)


@app.command()
def evaluate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="With gold tokens, spans or sentence labels.")],
    model: options.Model,
    tune: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Also tune the threshold on N sentences.")
    ] = None,
    label_column: options.LabelColumns = None,
    positive: Positive = None,
    text_column: options.TextColumn = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Score a tagger against gold labels."""
    from fewword.loading import model_folder
    from fewword.tagger.data.labelled import read_labelled
    from fewword.tagger.evaluate import scoring as evaluation
    from fewword.tagger.folder import open_model
    from fewword.tagger.settings import Columns

    predictor = open_model(model_folder(model))
    columns = Columns(text_column=text_column, label_columns=label_column or [], positive=positive or [])
    results = evaluation.evaluate(predictor, read_labelled(file, columns, pick=False), tune, seed)
    if as_json:
        print_json(results)
        return
    titles = {"sentences": "Sentences", "tokens": "Tokens, zero-shot", "tuned": "Tokens of the sentences not tuned on"}
    for name, rows in results.items():
        if rows:
            print(f"{titles[name]}:")
            print_table(rows)
