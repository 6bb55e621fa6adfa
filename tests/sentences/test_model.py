import numpy as np
import pytest
import torch

from fewword import load
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought import fit
from fewword.sentences.skip_thought.decoders import ConditionalGRU, Decoders
from fewword.sentences.skip_thought.inputs import SentenceReader
from fewword.sentences.skip_thought.pairs import Pairs, reciprocal_ranks
from fewword.text.token_store import TokenStore
from fewword.words.lookup import Lookup


def by_the_paper(gru, inputs, condition=None, vector=None):
    """Equations 1 to 8 of Kiros et al. (2015), for one sentence."""
    Wr, Wz, W = gru.read.weight.chunk(3)
    br, bz, b = gru.read.bias.chunk(3)
    Ur, Uz = gru.gates.weight.chunk(2)
    U = gru.candidate.weight
    Cr, Cz, C = (0, 0, 0) if condition is None else (part @ vector for part in condition.weight.chunk(3))
    h = U.new_zeros(gru.width)
    states = []
    for x in inputs:
        r = torch.sigmoid(Wr @ x + Ur @ h + Cr + br)
        z = torch.sigmoid(Wz @ x + Uz @ h + Cz + bz)
        h = (1 - z) * h + z * torch.tanh(W @ x + U @ (r * h) + C + b)
        states.append(h)
    return torch.stack(states)


@pytest.mark.parametrize("training", [False, True])
def test_the_conditional_gru_follows_the_papers_equations(training):
    torch.manual_seed(0)
    decoder = ConditionalGRU(3, 4, 5).train(training)
    long = torch.randn(3, 3)
    short = torch.randn(2, 3)
    vectors = torch.randn(2, 5)
    states = decoder(torch.stack([long[0], short[0], long[1], short[1], long[2]]), [2, 2, 1], vectors)
    for rows, inputs, vector in (([0, 2, 4], long, vectors[0]), ([1, 3], short, vectors[1])):
        assert torch.allclose(states[rows], by_the_paper(decoder.gru, inputs, decoder.condition, vector), atol=1e-6)


@pytest.mark.parametrize("softmax", ["adaptive", "full"])
def test_the_softmax_starts_with_like_words_together_and_common_words_first(softmax):
    torch.manual_seed(0)
    base = torch.nn.functional.normalize(torch.randn(6_000, 8), dim=1)
    base[[20, 2_000, 5_500]] = base[[10, 1_990, 5_490]]
    decoders = Decoders(EncoderSettings(width=256, softmax=softmax), len(base), 5, 6)
    decoders.start_at(base)
    score = decoders.softmax.log_prob if softmax == "adaptive" else decoders.softmax
    scores = score(torch.randn(300, 256)).detach()[:, 2:]
    for word in (20, 2_000, 5_500):
        distances = (scores[:, word - 15 : word] - scores[:, word, None]).std(dim=0)
        assert distances.argmin() == 5
    if softmax == "full":
        by_frequency = score(torch.eye(256)[0])[2:]
        assert by_frequency[0] > by_frequency[100] > by_frequency[5_000]


def test_the_decoders_write_the_next_and_the_previous_sentence(language):
    torch.manual_seed(0)
    settings = EncoderSettings(width=4, softmax="full")
    texts = ["a", "b a c", "c b"]
    reader = SentenceReader(["a", "b", "c"], Lookup(language.vectors))
    decoders = Decoders(settings, 3, 5, 6)
    batch = reader.read(TokenStore.of_texts(texts)).batch(np.arange(3), "cpu")
    table = torch.randn(4, 5)
    vectors = torch.randn(3, 6)
    expected = 0
    for side, pairs in zip(decoders.sides, ([(0, 1), (1, 2)], [(1, 0), (2, 1)]), strict=True):
        surprises = []
        for source, target in pairs:
            words = torch.tensor([" abc".index(word) for word in texts[target].split()])
            inputs = torch.cat([torch.zeros(1, 5), table[words]])
            states = by_the_paper(side.gru, inputs, side.condition, vectors[batch.places[source]] * 6**0.5)
            surprises += list(-decoders.softmax(states).log_softmax(1)[range(len(inputs)), [*(words + 1), 0]])
        expected += torch.stack(surprises).mean().item()
    found = decoders(vectors, batch.places[torch.tensor([[0, 1], [1, 2]])], batch, table[batch.words])
    assert found.item() == pytest.approx(expected, rel=1e-5)


def test_combine_joins_the_last_states_of_uni_and_bi(language):
    words = language.topics[0, :4].tolist()
    settings = EncoderSettings(directions="combine", pooling="last", join_words=False, width=6, word_width=5)
    model = fit.new_model(settings, SentenceReader(words, Lookup(language.vectors)))
    model.network.eval()
    uni, bi = model.encoders
    parts = [
        by_the_paper(uni.directions[0], uni.words.weight[1:])[-1],
        torch.cat(
            [
                by_the_paper(gru, bi.words.weight[rows])[-1]
                for gru, rows in zip(bi.directions, ([1, 2, 3, 4], [4, 3, 2, 1]), strict=True)
            ]
        ),
    ]
    expected = torch.cat([part / part.norm() for part in parts]).detach().cpu().numpy() / 2**0.5
    assert model.encode([words[0], " ".join(words), " ".join(words * 2)])[1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("objective", ["contrastive", "decode"])
def test_training_lowers_the_loss_and_repeats(objective, corpus, language):
    settings = EncoderSettings(
        objective=objective, directions="combine", width=16, batch_size=64, steps=20, learning_rate=0.02
    )
    store, pairs = corpus
    first, second = (
        fit.fit(store, Pairs(pairs.train, pairs.train[:0]), Lookup(language.vectors), settings) for _ in range(2)
    )
    assert first.facts["curve"][-1]["loss"] < first.facts["curve"][0]["loss"] - 0.2
    assert np.array_equal(*(model.encode(language.sentences(0, 3)) for model in (first, second)))


def test_the_expansion_recovers_a_linear_map(language):
    model = fit.new_model(
        EncoderSettings(width=4, word_width=7), SentenceReader(language.vectors.words[:900], Lookup(language.vectors))
    )
    (encoder,) = model.encoders
    true = torch.randn(16, 7)
    directions = torch.from_numpy(model.reader.lookup.directions(np.arange(1200)))
    encoder.words.weight.data[1:].copy_(directions[:900] @ true)
    fit.expand_vocabulary(model)
    assert torch.allclose(directions[900:] @ encoder.expansion.cpu(), directions[900:] @ true, atol=0.05)


def test_words_never_trained_on_land_with_their_topic(encoder, encoder_folder, language):
    assert not set(language.topics[:, -1]) & set(load(encoder_folder).predictor.reader.vocabulary)
    topics = encoder.encode(" ".join(words[:5]) for words in language.topics)
    assert ((encoder.encode(language.topics[:, -1].tolist()) @ topics.T).argmax(axis=1) == np.arange(60)).mean() > 0.7


def test_a_words_model_gives_a_new_term_a_vector(encoder_folder, language):
    reader = load(encoder_folder).predictor.reader
    inputs = reader.read(TokenStore.of_texts(language.sentences(topic, 1, "zorb")[0] for topic in (7, 8)))
    batch = inputs.batch(np.arange(2), "cpu")
    centres = reader.lookup.directions(np.arange(1200)).reshape(60, 20, -1).mean(1)
    assert (batch.vectors[batch.forms[0, 6:8]].numpy() @ centres.T).argmax(axis=1).tolist() == [7, 8]


def test_a_vector_does_not_depend_on_its_batch(encoder, language):
    texts = [*language.sentences(1, 3, "zorb"), "", "zorb", " ".join(language.sentences(2, 30)), "?!"]
    together = encoder.encode(texts)
    assert np.array([encoder.encode(text) for text in texts]) == pytest.approx(together, abs=1e-5)
    assert np.linalg.norm(together, axis=1) == pytest.approx([1, 1, 1, 0, 1, 1, 0], abs=1e-5)


def test_a_long_text_is_read_to_its_end(encoder, language):
    start = " ".join(language.sentences(2, 200))
    first, second = encoder.encode([f"{start} {language.topics[topic, 0]}" for topic in (3, 4)])
    assert abs(first - second).max() > 1e-3


def test_pairs_stay_inside_a_document_and_on_one_side(corpus):
    store, pairs = corpus
    assert not np.isin(np.concatenate([pairs.train, pairs.held_out]) + 1, store.documents).any()
    assert len(pairs.held_out) > 100
    assert not np.isin([pairs.held_out, pairs.held_out + 1], [pairs.train, pairs.train + 1]).any()
    sentences, places = pairs.draw(np.random.default_rng(0), 500, 120)
    assert np.isin(sentences[places[0]], pairs.train).all()
    assert (np.diff(sentences[places], axis=0) == 1).all()


def test_retrieval_leaves_out_the_query_and_shares_ties():
    answers = np.array([[0.5, 1.0], [0.2, 0.3], [0.5, 0.0]])  # the first is also the second query
    assert reciprocal_ranks(np.array([[1.0, 0], [0, 1], [0, 0]]), answers, np.array([0, 1, 5])) == pytest.approx(
        [1 / 1.5, 1, 1 / 2]
    )
