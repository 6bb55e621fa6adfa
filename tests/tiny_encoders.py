"""Tiny encoders of every kind, each made by its own library, whose whole words are the made-up language's."""

import string

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
LETTERS = string.ascii_lowercase + "."


def _save(model, tokeniser, folder, language):
    """A word's row is its vector in the language, so the rows of one topic lie together."""
    ids = [tokeniser.encode(f" {word}", add_special_tokens=False)[0] for word in language.vectors.words]
    with torch.no_grad():
        model.get_input_embeddings().weight[ids] = torch.from_numpy(language.vectors.matrix).to(model.dtype)
    model.save_pretrained(folder)
    tokeniser.save_pretrained(folder)


def _word_pieces(language):
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *LETTERS, *(f"##{letter}" for letter in LETTERS), *language.vectors.words]
    return transformers.BertTokenizer({piece: at for at, piece in enumerate(pieces)})


def _bert(folder, language):
    tokeniser = _word_pieces(language)
    config = transformers.BertConfig(vocab_size=len(tokeniser), **SIZES)
    _save(transformers.BertForPreTraining(config), tokeniser, folder, language)


def _sentence_transformer(folder, language):
    from sentence_transformers import SentenceTransformer

    _bert(folder.with_name("plain"), language)
    SentenceTransformer(str(folder.with_name("plain"))).save(str(folder), create_model_card=False)


def _byte_level(folder, language):
    """Its output layer is its own, and its weights are stored in half precision."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trained.decoder = decoders.ByteLevel()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    trained.train_from_iterator([f" {word}" for word in language.vectors.words], trainer)
    tokeniser = transformers.TokenizersBackend(tokenizer_object=trained, pad_token="<pad>", mask_token="<mask>")
    config = transformers.RobertaConfig(vocab_size=len(tokeniser), tie_word_embeddings=False, **SIZES)
    _save(transformers.RobertaForMaskedLM(config).half(), tokeniser, folder, language)


def _unigram(folder, language):
    """Its table has spare rows beyond the tokeniser's last id."""
    pieces = [(piece, 0.0) for piece in ("<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]")]
    pieces += [(piece, -9.0) for piece in ("▁", *LETTERS, *(f"▁{word}" for word in language.vectors.words))]
    tokeniser = transformers.AlbertTokenizer(vocab=pieces)
    config = transformers.AlbertConfig(vocab_size=len(tokeniser) + 1, embedding_size=16, **SIZES)
    _save(transformers.AlbertForMaskedLM(config), tokeniser, folder, language)


def _static(folder, language):
    from model2vec import StaticModel

    tokeniser = _word_pieces(language).backend_tokenizer
    spare = tokeniser.get_vocab_size() - len(language.vectors.words)
    pieces = np.random.default_rng(0).normal(size=(spare, 16)) / 10
    table = np.vstack([pieces, language.vectors.matrix]).astype(np.float32)
    StaticModel(table, tokeniser, weights=np.ones(len(table), np.float32)).save_pretrained(folder)


MAKERS = {
    "WordPiece": _bert,
    "sentence-transformers": _sentence_transformer,
    "byte-level BPE": _byte_level,
    "Unigram": _unigram,
    "model2vec": _static,
}


def make_encoder(kind, folder, language):
    torch.manual_seed(0)
    MAKERS[kind](folder, language)
    return folder
