import json

import pytest

SITES = """id,text,site,year
w1,The pump leaks at the seal,Leeds,2018
w2,The pump is noisy at night,York,2020
w3,The pump will not start,Leeds,2021
w4,The pump runs hot,Hull,2023
w5,The pump was replaced,York,2019
"""


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def sites(saved):
    return saved("sites.csv", SITES)


@pytest.fixture(scope="session")
def small_encoder(tiny_encoder):
    return tiny_encoder("sentence-transformers")


@pytest.fixture
def make_index(cli, small_encoder, tmp_path):
    def run(*inputs):
        return cli("sentences", "index", *inputs, "--model", small_encoder, "--out", tmp_path / "index", "--json")

    return run


@pytest.fixture
def search(cli, tmp_path):
    def run(*arguments):
        ran = cli("sentences", "search", *arguments, "--in", tmp_path / "index", "--json")
        assert ran.code == 0, ran.err
        return json.loads(ran.out)

    return run
