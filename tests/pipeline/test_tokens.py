"""An encoder with new tokens in a workspace: a DVC output that is gated, registered and published."""

import shutil

import mlflow
import numpy as np
from model2vec import StaticModel

from fewword.tasks.retrain import publish
from fewword.workspace.layout import Workspace


def test_the_extended_encoder_is_gated_registered_and_published(new_place, tiny_encoder, language, enter):
    place = new_place({"train-tokens": {"encoder": "tiny", "reader": "none"}, "register-tokens": {"seed_noise": 0.0}})
    shutil.copytree(tiny_encoder("model2vec"), place.root / "tiny")
    (place.root / "data/domain/others.txt").write_text(language.corpus(20))
    (place.root / "data/domain/first.txt").write_text("\n".join(language.sentences(3, 400, "zorblat")))
    enter(place.root)
    assert place.train("tokens")["champion"] == 1
    assert float(place.client.get_model_version("tokens", 1).tags["gate.gain_low"]) > 0
    assert "zorblat" in (place.root / "outputs/report-tokens/report.html").read_text()

    (place.root / "data/domain/second.txt").write_text("\n".join(language.sentences(9, 400, "quux")))
    assert place.train("tokens")["champion"] == 2
    assert place.train("tokens", exclude="quux")["outcome"] == "refused"

    workspace = Workspace(place.root)
    assert publish.fn(workspace.root)["published_encoder"]["changed"]
    assert not publish.fn(workspace.root)["published_encoder"]["changed"]
    published = StaticModel.from_pretrained(place.root / "published/encoder")
    assert len(published.tokenize(["quux"])[0]) == 1
    (served,) = mlflow.pyfunc.load_model("models:/tokens@champion").predict(["quux"])["vector"]
    assert np.allclose(served, published.encode("quux"), atol=1e-4)
