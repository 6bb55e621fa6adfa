"""A small text with one of everything, and its glossary. The default pretrained models read it."""

import functools

import pytest

import fewword
from fewword.glossary import build

REPORTS = [
    "Each wind turbine has a gearbox and a rotor. The mean time between failures (MTBF) of a gearbox is six years.",
    "The MTBF fell when the gearbox ran hot. Wind turbines at Hornsea Reef were stopped, and the rotor was locked.",
    "A technician from Hornsea Reef checked the wind-turbine. She gave the gearbox new oil, and the MTBF rose again.",
    "We installed a condition monitoring system last year. The CMS warns of wear, and the CMS is checked each week.",
    "The pitch controller (PC) turns the blades. When the PC fails, the rotor of the wind turbine is feathered.",
    "Logs are read on a personal computer (PC) in the van. That PC belongs to the crew at Hornsea Reef.",
    "The World Health Organization (WHO) gives limits for noise. The WHO says who may be harmed by a wind turbine.",
    "The rate of change of frequency (RoCoF) trips the relay. A high RoCoF is rare. <b>Gearbox</b> oil is dear.",
]
CHAT = [
    "so many ppl were at the party last night",
    "some ppl just do not want to work",
    "why do ppl say that about other people",
    "i will see you tomorow at the office",
    "the meeting is tomorow morning at nine",
    "most people will come back tomorrow",
]


@pytest.fixture(scope="package", autouse=True)
def models_loaded_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "Models", functools.cache(build.Models))
        yield


@pytest.fixture(scope="package")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("glossary") / "notes.txt"
    path.write_text("\n".join([*REPORTS, *CHAT]) + "\n")
    return path


@pytest.fixture(scope="package")
def folder(corpus, models_loaded_once):
    fewword.words.glossary(corpus, corpus.parent / "glossary")
    return corpus.parent / "glossary"


@pytest.fixture(scope="package")
def glossary(folder):
    return fewword.load(folder)
