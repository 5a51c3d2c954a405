"""A run's map and its clusters of failures, made in the background since they take seconds."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import pandas as pd
from matplotlib.path import Path as Outline

from wvl.errors import InputError
from wvl.explore.posts import Posts
from wvl.results.layout import Clusters, failure_clusters, post_map
from wvl.results.verdicts import Rule

REMEMBERED = 8
background = ThreadPoolExecutor(2)


@lru_cache(REMEMBERED)
def map_of(posts: Posts) -> Future[pd.DataFrame]:
    """It is seeded, so an area in an address holds the same posts after a restart."""
    return background.submit(post_map, posts.results)


@lru_cache(REMEMBERED)
def clusters_of(posts: Posts, rule: Rule) -> Future[Clusters]:
    return background.submit(failure_clusters, posts.results, posts.verdicts(rule, ""))


def rows_in_area(posts: Posts, area: str) -> pd.Index:
    """`area` has the corners of a polygon on the map: x,y,x,y,..."""
    try:
        corners = np.array(area.split(","), float).reshape(-1, 2)
    except ValueError as error:
        raise InputError("The area on the map could not be read.") from error
    places = map_of(posts).result()
    return places.index[Outline(corners).contains_points(places[["x", "y"]].to_numpy())]
