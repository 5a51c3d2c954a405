"""Many posts at once: a map of a run, and clusters of its failures.

Both stand on the run's embeddings. A run without any gets vectors from its words alone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from wvl.errors import InputError
from wvl.results.folder import Results, sample_of
from wvl.results.function_words import FUNCTION_WORDS
from wvl.results.verdicts import FALSE_ALARM, MISS, Verdicts
from wvl.results.words import WORD, all_words

MAP_POSTS = 1500  # t-SNE takes seconds for so many, and a plot of more is a blur
MIN_MAP_POSTS = 4
PERPLEXITY = 30
TSNE_STEPS = 500
WORD_DIMENSIONS = 64
MAX_CLUSTERS = 10
FITTED_POSTS = 3000  # the clusters of more are found on a sample, and then given all the posts
TELLING_WORDS = 5


@dataclass(frozen=True, eq=False)
class Clusters:
    of_post: "pd.Series[int]"  # for each failure, by its index in the run; 1 is the largest
    table: pd.DataFrame  # for each cluster: posts, false_alarms, misses and words


def post_map(results: Results, size: int = MAP_POSTS) -> pd.DataFrame:
    """`x` and `y` by t-SNE, for at most `size` posts drawn at random, under their index."""
    table = results.table[results.table.error == ""]
    if len(table) < MIN_MAP_POSTS:
        raise InputError(f"A map needs at least {MIN_MAP_POSTS} posts.")
    table = sample_of(table, size)
    vectors = _vectors(results, table)
    # t-SNE divides by the spread of the points, which copies of one post lack.
    vectors += np.random.default_rng(0).normal(0, 1e-4, vectors.shape)
    perplexity = min(PERPLEXITY, (len(table) - 1) / 3)
    layout = TSNE(perplexity=perplexity, max_iter=TSNE_STEPS, angle=0.8, random_state=0)
    return pd.DataFrame(layout.fit_transform(vectors).astype(float), table.index, ["x", "y"])


def failure_clusters(results: Results, verdicts: Verdicts) -> Clusters:
    """Every failure is in one cluster, by k-means. Its telling words are rare in the others."""
    failures = verdicts.table[verdicts.table.wrong]
    numbers = pd.Series(0, failures.index)
    if len(failures) >= MIN_MAP_POSTS:
        vectors = _vectors(results, failures)
        sample = np.random.default_rng(0).permutation(vectors)[:FITTED_POSTS]
        distinct = len(np.unique(sample.round(4), axis=0))
        count = min(MAX_CLUSTERS, round((len(failures) / 2) ** 0.5), distinct)
        numbers[:] = KMeans(count, n_init=3, random_state=0).fit(sample).predict(vectors)
    by_size = {old: new for new, old in enumerate(numbers.value_counts().index, 1)}
    numbers = numbers.map(by_size).astype(int).rename("cluster")
    events = {
        "posts": 1,
        "false_alarms": failures.outcome == FALSE_ALARM,
        "misses": failures.outcome == MISS,
    }
    table = pd.DataFrame(events, failures.index).groupby(numbers).sum()
    words = _telling_words(all_words(failures), numbers)
    return Clusters(numbers, table.assign(words=[words.get(number, "") for number in table.index]))


def _vectors(results: Results, posts: pd.DataFrame) -> NDArray[np.float32]:
    """Centred, and of unit length, so that distance follows the angle."""
    if results.embeddings is not None:
        vectors = results.embeddings[posts.index].astype(np.float32)
    else:
        vectors = _word_vectors(all_words(posts))
    return np.asarray(normalize(vectors - vectors.mean(0)), np.float32)


def _word_vectors(texts: "pd.Series[str]") -> NDArray[np.float32]:
    """Latent semantic analysis."""
    sample = texts.sample(min(FITTED_POSTS, len(texts)), random_state=0)
    vectorizer = TfidfVectorizer(token_pattern=WORD, sublinear_tf=True, dtype=np.float32)
    try:
        seen = vectorizer.fit_transform(sample)
        dimensions = max(2, min(WORD_DIMENSIONS, *seen.shape))
        reduction = TruncatedSVD(dimensions, random_state=0).fit(seen)
    except ValueError as error:  # it has fewer than two words
        raise InputError(
            "This run has neither embeddings nor words to place its posts by."
        ) from error
    return np.asarray(normalize(reduction.transform(vectorizer.transform(texts))), np.float32)


def _telling_words(texts: "pd.Series[str]", clusters: "pd.Series[int]") -> dict[int, str]:
    """By how far a word's count in the cluster exceeds the expected one, in standard deviations."""
    vectorizer = CountVectorizer(binary=True, token_pattern=WORD, min_df=2)
    try:
        holds = vectorizer.fit_transform(texts)
    except ValueError:  # no word is in two posts
        return {}
    words, overall = vectorizer.get_feature_names_out(), holds.getnnz(0)
    has_meaning = np.array([word not in FUNCTION_WORDS and not word.isdigit() for word in words])
    found = {}
    for number in clusters.unique():
        inside = (clusters == number).to_numpy()
        counts, expected = holds[inside].getnnz(0), overall * inside.mean()
        excess = (counts - expected) / np.sqrt(expected)
        order = np.lexsort((-counts, -excess))
        telling = order[(has_meaning & (counts > 1) & (excess >= 0))[order]]
        found[int(number)] = ", ".join(words[telling[:TELLING_WORDS]])
    return found
