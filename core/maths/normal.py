"""Normal probabilities that keep their precision far into both tails."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr

from deciban.core.arrays import Array


def normal_density(z: ArrayLike) -> Array:
    density: Array = np.exp(-0.5 * np.square(z)) / np.sqrt(2 * np.pi)
    return density


def normal_bins(edges: Array) -> Array:
    """The standard normal mass below, between and above rising edges, along the first axis."""
    # Φ(z) = [z > 0] − sign(z)·Φ(−|z|), and the two parts are differenced apart.
    above = edges > 0
    tail = ndtr(-np.abs(edges)) * (1.0 - 2 * above)
    mass = np.empty((len(edges) + 1, *edges.shape[1:]))
    mass[:-1], mass[-1] = tail, 0
    mass[1:] -= tail
    holds_zero = np.ones(mass.shape, bool)
    holds_zero[:-1] = above
    holds_zero[1:] &= ~above
    mass += holds_zero
    return mass


def log_normal_bins(edges: Array) -> Array:
    """The logarithms of `normal_bins`, which stay finite where those underflow."""
    infinity = np.full((1, *edges.shape[1:]), np.inf)
    lower, upper = np.concatenate([-infinity, edges]), np.concatenate([edges, infinity])
    # A bin centred above 0 is mirrored, so that its mass is a difference of two small values.
    inner, outer = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    return np.where(lower < upper, inner + np.log(-np.expm1(outer - inner)), -np.inf)


def log_normal_split(z: Array) -> Array:
    """The logarithms of `normal_split`."""
    return np.asarray(log_ndtr(np.stack([-z, z])))


def normal_split(z: Array) -> Array:
    """Φ(−z) and Φ(z): the probabilities of the responses 0 and 1."""
    tail, above = ndtr(-np.abs(z)), z > 0
    rest = 1 - tail
    return np.stack([np.where(above, tail, rest), np.where(above, rest, tail)])
