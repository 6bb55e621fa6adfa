"""The public data sets that `fewword fetch` knows. Each keeps its makers' terms; none ships with fewword."""

import csv
import difflib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import PurePosixPath
from urllib.parse import quote

from fewword.errors import InputError

UNSTATED = "none stated: research use only"

# name: (folder under data/, what it is and who made it, terms)
_ABOUT = {
    "wikitext-103": ("text", "WikiText-103 raw, all splits (Merity et al. 2016)", "CC BY-SA"),
    "wikitext": ("text", "WikiText raw, validation and test articles (Merity et al. 2016)", "CC BY-SA"),
    "wikipedia": ("text", "3,701 English Wikipedia articles of 2018", "CC BY-SA"),
    "novels": ("text", "155 novels from Project Gutenberg", "Project Gutenberg licence"),
    "biomedical": ("domain", "82,132 biomedical sentences", "not recorded"),
    "pubmedqa": ("domain", "1,000 PubMedQA abstracts (Jin et al. 2019)", "not recorded"),
    "reddit": ("domain", "GoEmotions comments (Demszky et al. 2020)", "not recorded"),
    "tweets": ("domain", "SemEval-2017 tweets", "not recorded"),
    "chimera": ("benchmarks", "Chimera (Lazaridou, Marelli & Baroni 2017)", UNSTATED),
    "nonce": ("benchmarks", "Definitional nonce (Herbelot & Baroni 2017)", "CC BY-SA"),
    "crw-dev": ("benchmarks", "Contextual Rare Words, dev set (Schick & Schütze 2019)", "Apache-2.0; text CC BY-SA"),
    "wordsim": ("benchmarks", "MEN, RW, SimLex-999 and WS-353", "MEN and WS-353 CC BY; others none stated"),
    "wnut17": ("benchmarks", "Rare entities (Derczynski et al. 2017)", "CC BY 4.0"),
    "jnlpba": ("benchmarks", "Biomedical entities (Kim et al. 2004)", "CC BY 3.0"),
    "twitter-pos": ("benchmarks", "Twitter POS (Gimpel et al. 2011; Ritter et al. 2011)", "CC BY 3.0; GPL-3.0"),
    "conll2010": ("benchmarks", "Hedge cues (Farkas et al. 2010; Vincze et al. 2008)", UNSTATED),
    "fce": ("benchmarks", "Grammatical errors (Yannakoudakis et al. 2011)", "non-commercial research"),
    "vua-metaphor": ("benchmarks", "VUA metaphor (Steen et al. 2010), MOH-X, TroFi", "VUA CC BY-SA 3.0"),
    "toxic-spans": ("benchmarks", "Toxic spans (Pavlopoulos et al. 2021)", "CC0"),
    "mr": ("benchmarks", "Movie-review polarity (Pang & Lee 2005)", UNSTATED),
    "cr": ("benchmarks", "Product-review polarity (Hu & Liu 2004)", UNSTATED),
    "subj": ("benchmarks", "Subjectivity (Pang & Lee 2004)", UNSTATED),
    "mpqa": ("benchmarks", "Opinion polarity (Wiebe et al. 2005)", UNSTATED),
    "trec": ("benchmarks", "Question types (Li & Roth 2002)", UNSTATED),
    "sst": ("benchmarks", "Sentiment treebank (Socher et al. 2013)", UNSTATED),
    "mrpc": ("benchmarks", "Paraphrases (Dolan & Brockett 2005)", "Microsoft Research, non-commercial"),
    "sick": ("benchmarks", "Sentence relatedness (Marelli et al. 2014)", "CC BY-NC-SA 3.0"),
    "stsb": ("benchmarks", "Sentence similarity (Cer et al. 2017)", "scores CC BY-SA 4.0; texts vary"),
    "coco-tiny": ("benchmarks", "50 captioned MS COCO images (Lin et al. 2014)", "CC BY 4.0; images vary"),
}


@dataclass(frozen=True)
class DataFile:
    name: str  # inside the set's folder
    mirrored: str  # inside a mirror folder
    size: int
    sha256: str  # of the bytes under any gzip or xz layer
    urls: tuple[str, ...] = ()


@dataclass(frozen=True)
class DataSet:
    name: str
    folder: str
    about: str
    terms: str
    files: tuple[DataFile, ...]

    def summary(self) -> dict[str, str]:
        """No address has been tested by downloading from it; the digests guard what arrives."""
        return {
            "name": self.name,
            "size": f"{sum(file.size for file in self.files) / 1e6:.1f} MB",
            "folder": f"data/{self.folder}",
            "from": "untested address" if all(file.urls for file in self.files) else "--mirror only",
            "terms": self.terms,
            "about": self.about,
        }


_WIKITEXT_103 = [
    ("train-00000-of-00002.parquet", 156_987_808, "74da360f23826045b3e6ac6375411fdb15f003030aa74f2596ed08b857cb9212"),
    ("train-00001-of-00002.parquet", 157_088_770, "ba090ac30dbf5461e8dcbdd1a1b8e6f3cf9c2c756d64f0c1220450acd514f720"),
    ("validation-00000-of-00001.parquet", 0, "204929b7ff9d6184953f867dedb860e40aa69c078fc1e54b3baaa8fb28511c4c"),
    ("test-00000-of-00001.parquet", 732_610, "5f1bea067869d04849c0f975a2b29c4ff47d867f484f5010ea5e861eab246d91"),
]
_HUB = "https://huggingface.co/datasets"
_WIKITEXT_103_FOLDER = (
    f"{_HUB}/Salesforce/wikitext/resolve/b08601e04326c79dfdd32d625aee71d232d685c3/wikitext-103-raw-v1"
)
_ZIP = "wikitext-103-raw-v1.zip"
_WIKITEXT_103_ZIP = DataFile(
    _ZIP,
    f"corpora/wikitext-103/{_ZIP}",
    191_984_949,
    "91c00ae287f0d699e18605c84afc9e45c192bc6b7797ff8837e5474655a33794",
    (
        f"{_HUB}/mattdangerw/wikitext-103-raw/resolve/3555105b17ae31cc619a136fac72dbe2865c3738/{_ZIP}",
        f"https://wikitext.smerity.com/{_ZIP}",
    ),
)


@cache
def catalogue() -> dict[str, DataSet]:
    files: dict[str, list[DataFile]] = {name: [] for name in _ABOUT}
    files["wikitext-103"] = [
        DataFile(name, f"corpora/wikitext-103/{name}", size, digest, (f"{_WIKITEXT_103_FOLDER}/{name}",))
        for name, size, digest in _WIKITEXT_103
    ]
    listing = resources.files(__package__).joinpath("files.tsv").read_text("utf-8")
    for row in csv.DictReader(listing.splitlines(), delimiter="\t"):
        url = f"https://raw.githubusercontent.com/{row['repository']}/{row['commit']}/{quote(row['path'])}"
        name = "/".join(PurePosixPath(row["file"]).parts[2:])
        urls = (url,) if row["repository"] else ()
        files[row["set"]].append(DataFile(name, row["file"], int(row["bytes"]), row["sha256"], urls))
    sets = {name: DataSet(name, *about, tuple(files[name])) for name, about in _ABOUT.items()}
    zipped = DataSet("wikitext-103-zip", "text", "The same text as one zip file", "CC BY-SA", (_WIKITEXT_103_ZIP,))
    return {"wikitext-103": sets["wikitext-103"], zipped.name: zipped, **sets}


def find_set(name: str) -> DataSet:
    if name not in catalogue():
        close = difflib.get_close_matches(name, list(catalogue()), n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise InputError(f"No data set is called {name!r}. {hint}`fewword fetch --list` shows them all.")
    return catalogue()[name]
