"""The examples that a unit test cannot run. Every other example is run, so a new one must work or be listed here."""

INSTALLS = "installs packages"
NEVER_ENDS = "starts a server that never ends"
PIPELINE = "runs a whole workspace, which takes minutes; tests/pipeline does that"
BENCHMARK = "needs public data, and takes from minutes to days"

# For each page: a piece of the block's code, and the reason.
NOT_RUN = {
    "README.md": {
        "make run": INSTALLS,
        "pip install torch": INSTALLS,
    },
    "glossary.md": {
        "fewword serve glossary": NEVER_ENDS,
    },
    "operations.md": {
        "fewword retrain": PIPELINE,
        "mlflow server": NEVER_ENDS,
        "prefect worker start": NEVER_ENDS,
    },
    "papers.md": {
        "--out skip-thought": "needs a GPU and gigabytes of memory",
        "fewword fetch wikitext-103": BENCHMARK,
    },
    "pipeline.md": {
        "fewword run": PIPELINE,
        "dvc repro": PIPELINE,
    },
    "results.md": {
        "results-words": BENCHMARK,
        "results-glossary": BENCHMARK,
        "results-extending": BENCHMARK,
        "results-tagger": BENCHMARK,
        "results-classes": BENCHMARK,
        "results-search": BENCHMARK,
        "results-sentences": BENCHMARK,
        "results-languages": BENCHMARK,
        "results-papers": BENCHMARK,
        "results-speed": BENCHMARK,
    },
    "serving.md": {
        "fewword serve models:/tagger@champion": NEVER_ENDS,
        "fewword serve index": NEVER_ENDS,
    },
    "tagger.md": {
        "fewword tagger review": NEVER_ENDS,
    },
}


def examples_to_run(page):
    listed = NOT_RUN.get(page.name, {})
    return [block for block in page.blocks("sh", "python") if not any(piece in block.code for piece in listed)]
