"""The significance level, and the one rule that compares a p-value with it."""

from typing import TYPE_CHECKING, overload

if TYPE_CHECKING:
    import polars as pl

    from deciban.core.arrays import Array

ALPHA = 0.05


@overload
def is_significant(p_value: float) -> bool: ...
@overload
def is_significant(p_value: "Array") -> "Array": ...
@overload
def is_significant(p_value: "pl.Expr") -> "pl.Expr": ...
def is_significant(p_value: "float | Array | pl.Expr") -> "bool | Array | pl.Expr":
    """Whether ``p_value <= ALPHA``.

    Equality rejects, or a Monte Carlo test with 19 replicates (smallest p = 1/20) never could.
    """
    return p_value <= ALPHA
