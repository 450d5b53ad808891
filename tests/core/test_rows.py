import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban.core.rows import combinations, numbered


@pytest.mark.parametrize("kind", [pl.Int64, pl.Float64, pl.String, pl.Enum(["2", "0", "1"])])
@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["0", "1", "2", None])))
def test_values_are_numbered_in_order_of_appearance(kind, cells):
    column = pl.Series(cells, dtype=pl.String).cast(kind)
    values, places = numbered(column)
    assert values.to_list() == list(dict.fromkeys(column))
    assert [values[int(place)] for place in places] == column.to_list()


def test_combinations_do_not_overflow():
    columns = np.random.default_rng(0).integers(0, 50, (14, 300))
    rows = list(map(tuple, columns.T))
    assert combinations(list(columns)).tolist() == [sorted(set(rows)).index(r) for r in rows]


def test_gaps_and_vectors_equal_their_like():
    times, vectors = np.array([np.nan, 1, np.nan, np.nan]), np.array([[1, 2]] * 3 + [[1, 3]])
    first, second, third, fourth = combinations([np.zeros(4, int), times, vectors])
    assert first == third < second
    assert len({first, second, fourth}) == 3
