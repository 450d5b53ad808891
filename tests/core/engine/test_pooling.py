from collections import Counter

import numpy as np
import polars as pl
import pytest

from deciban.core import trials as trials_module
from deciban.core.engine import pooling
from tests.core.toys import Coin, Measure
from tests.fitting import trials_of


class OpenLadder(Coin):
    roles = {**Coin.roles, "response": Coin.roles["level"]}
    outcomes = None


def random_rows(seed):
    rng, n = np.random.default_rng(seed), 400
    return pl.DataFrame(
        {
            "subject": rng.integers(0, 4, n),
            "level": rng.choice([-1.5, 0.25, 3], n),
            "cue": rng.choice(["é", "B", "a"], n),
            "response": rng.integers(0, 2, n),
            "count": rng.integers(0, 4, n),
        }
    )


@pytest.fixture(params=["short", "in blocks", "hashed first"], autouse=True)
def _sizes(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr(trials_module, "BLOCK", 50)
    if request.param == "hashed first":
        monkeypatch.setattr(pooling, "_is_repetitive", lambda table, keys: True)


def tallied(rows, *names):
    tally = Counter()
    for *key, count in rows.select(pl.col("subject").cast(pl.String), *names, "count").rows():
        tally[tuple(key)] += count
    return +tally


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("task", [Coin(), OpenLadder()])
def test_choices_are_counted_as_by_hand(task, seed):
    rows = random_rows(seed)
    if task.outcomes is None:
        rows = rows.with_columns(pl.col("response") * (1 + pl.col("subject")))
    trials = trials_of(task, rows)
    table, arrays = pooling.cells_of(trials, ["level", "response", "cue"], pooled=True)
    cells = table["unit", "level", "cue"].rows()
    assert cells == sorted(set(cells))
    found = {
        (trials.names[unit], level, cue, outcome): count
        for (unit, level, cue), outcomes, counts in zip(
            cells, arrays["outcomes"].T, arrays["counts"].T, strict=True
        )
        for outcome, count in zip(outcomes, counts, strict=True)
        if count
    }
    assert found == tallied(rows, "level", "cue", "response")


@pytest.mark.parametrize("seed", range(3))
def test_equal_readings_are_pooled(seed):
    rows = random_rows(seed).rename({"response": "y"})
    trials = trials_of(Measure(), rows)
    table, _ = pooling.cells_of(trials, ["level", "y"], pooled=True)
    found = [((trials.names[unit], level, y), count) for unit, level, y, count in table.rows()]
    assert sorted(found) == sorted(tallied(rows, "level", "y").items())
