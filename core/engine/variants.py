"""Discrete alternatives of a model, such as a direction, chosen by likelihood within each unit.

The choice is a function of the coefficients and the counts, so nothing is stored for it, and every
bootstrap replicate and cross-validation fold makes its own.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from deciban.core.arrays import Array, Values
from deciban.core.engine.blocks import as_rows
from deciban.core.engine.calling import predict_logs
from deciban.core.model import Model

Variant = Mapping[str, Array]
"""Replacement columns, each of shape (1, units, rows)."""

TIE_TOLERANCE = 1e-9  # in log-likelihood; an earlier variant wins a tie


def get_variants(model: Model, x: Values) -> list[Variant]:
    """The model's alternatives to the columns ``x``."""
    return [
        {
            name: np.broadcast_to(as_rows(value, f"the variant's '{name}'"), x.count.shape)
            for name, value in variant.items()
        }
        for variant in model.variants(x)
    ]


def has_distinct_variant(model: Model, x: Values) -> Array:
    """(units,): whether some variant differs from ``x``."""
    is_distinct = np.zeros(x.count.shape[-2], bool)
    for variant in get_variants(model, x):
        for name, column in variant.items():
            is_distinct |= (column != x[name]).any(axis=(0, 2))
    return is_distinct


def select_variant(
    model: Model, p: Values, x: Values, variants: Sequence[Variant], counts: Array
) -> Values:
    """``x`` with the columns that maximise the likelihood, for each parameter set and member.

    ``variants`` and ``counts``, of shape (outcomes, members, rows), cover the members of ``x``.
    """
    counts = counts[:, np.newaxis]

    def compute_loglik(columns: Values) -> Array:
        terms = np.where(counts > 0, counts * predict_logs(model, p, columns), 0)
        total: Array = terms.sum(axis=0).sum(axis=-1, keepdims=True)
        return np.where(np.isnan(total), -np.inf, total)

    selected = {name: x[name] for variant in variants for name in variant}
    best_loglik = compute_loglik(x)
    for variant in variants:
        columns = x.replace(**variant)
        loglik = compute_loglik(columns)
        is_better = loglik > best_loglik + TIE_TOLERANCE
        selected = {name: np.where(is_better, columns[name], selected[name]) for name in selected}
        best_loglik = np.where(is_better, loglik, best_loglik)
    return x.replace(**selected)
