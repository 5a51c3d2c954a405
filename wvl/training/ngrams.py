"""Fitting the character n-gram model, and blending its logits with the adapter's."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.preprocessing import normalize
from torch import Tensor

from wvl.corpus.merge import filled
from wvl.labels import LABELS, allowed
from wvl.media.text import clean
from wvl.model.checkpoint import Weights
from wvl.model.config import Config
from wvl.model.ngrams import NgramModel
from wvl.model.text import TextEncoder
from wvl.training.adapter import SourceOffsets
from wvl.training.loop import set_loss
from wvl.training.noise import add_noise
from wvl.training.public_texts import DRAWS, OFFSET_SOURCES

BUCKETS = 2**18
MAX_POSTS = 8000  # of one source
PATTERN_COPIES = 24  # each with its slots filled anew
MIN_POSTS = 3  # that an n-gram must occur in; to the model, a rarer one is as if absent
REGULARISATION = 5.0  # as scikit-learn's C
ITERATIONS = 80
BLEND_POSTS = 120  # of each real source's validation split
# Written posts are taken whole. They hold the threats, sarcasm and counter-speech that real sources
# have too few of, and that n-grams get wrong.


def with_ngrams(
    encoder: TextEncoder, adapter: Weights, corpus: pd.DataFrame
) -> tuple[Config, Weights]:
    """The config and weights of `encoder`, which holds `adapter`, with an n-gram model added."""
    config = replace(encoder.config, ngram_buckets=BUCKETS)
    texts = corpus[corpus.source.isin([*DRAWS, "wordings"])].sample(frac=1, random_state=0)
    train = texts[(texts.split == "train") & ~texts.for_fusion].groupby("source").head(MAX_POSTS)
    patterns = [train[train.source == "patterns"]] * (PATTERN_COPIES - 1)
    ngrams = fit_ngrams(pd.concat([train, *patterns]), config)

    val = texts[texts.split == "val"]
    val = val[(val.groupby("source").cumcount() < BLEND_POSTS) | (val.source == "written")]
    passages = [clean(text).split() for text in filled(val, random.Random(0))]
    grouped = encoder.windows(passages)
    short = [len(windows) == 1 for windows in grouped]
    windows = [windows[0] for windows in grouped if len(windows) == 1]
    with torch.no_grad():
        *_, neural = encoder(windows)
    lexical = ngrams([window.text for window in windows])
    neural_share, lexical_share, bias = fit_blend(neural.cpu(), lexical, val[short])
    print(f"Blend: {neural_share:.2f} of the adapter's logits, {lexical_share:.2f} of the n-grams'")
    blended = {
        "head.weight": neural_share * adapter["head.weight"],
        "head.bias": neural_share * adapter["head.bias"] + bias / config.head_scale,
        "ngrams.weight": lexical_share * ngrams.weight,
        "ngrams.idf": ngrams.idf,
    }
    return config, adapter | {name: weight.half() for name, weight in blended.items()}


def fit_ngrams(rows: pd.DataFrame, config: Config) -> NgramModel:
    """Multinomial logistic regression on set labels, with the sources' offsets."""
    model, rng = NgramModel(config), random.Random(0)
    found = model.occurrences(clean(add_noise(text, rng)) for text in filled(rows, rng))
    posts = found.getnnz(axis=0)
    idf = 1 + np.log((1 + len(rows)) / (1 + posts))
    tfidf = normalize(found @ sparse.diags(idf))[:, posts >= MIN_POSTS]
    offsets = np.array([[True, *(one == s for s in OFFSET_SOURCES)] for one in rows.source])
    inputs = sparse.hstack([tfidf, sparse.csr_matrix(offsets)], "csr", np.float32)
    truth = np.array([allowed(label) for label in rows.label])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, len(LABELS)).astype(np.float32)
        probabilities = softmax(inputs @ weights, axis=1)
        likelihood = (probabilities * truth).sum(1, keepdims=True)
        errors = probabilities - probabilities * truth / likelihood
        loss = -np.log(likelihood).sum(dtype=float) + flat @ flat / (2 * REGULARISATION)
        return loss, (inputs.T @ errors).ravel() + flat / REGULARISATION

    start = np.zeros(inputs.shape[1] * len(LABELS))
    best = minimize(
        loss_and_gradient, start, method="L-BFGS-B", jac=True, options={"maxiter": ITERATIONS}
    )
    weights = best.x.reshape(-1, len(LABELS))[: tfidf.shape[1]]
    model.idf.copy_(torch.tensor(idf))
    model.weight[torch.tensor(posts >= MIN_POSTS)] = torch.tensor(weights).float()
    return model


def fit_blend(neural: Tensor, lexical: Tensor, rows: pd.DataFrame) -> tuple[float, float, Tensor]:
    """The two models' shares and the bias that give these posts the least loss."""
    shares = torch.tensor([0.5, 0.5], requires_grad=True)
    bias = torch.zeros(len(LABELS), requires_grad=True)
    offsets = SourceOffsets(OFFSET_SOURCES)
    truth = torch.tensor([allowed(label) for label in rows.label])
    optimizer = torch.optim.LBFGS(
        [shares, bias, *offsets.parameters()], max_iter=100, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = shares[0] * neural + shares[1] * lexical + bias + offsets(list(rows.source))
        value = set_loss(logits, truth).mean()
        value.backward()
        return value

    optimizer.step(loss)
    neural_share, lexical_share = shares.tolist()
    return neural_share, lexical_share, bias.detach()
