import pytest

from deciban import InputError
from tests.core.toys import Coin
from tests.fitting import trials_of

TABLE = {"subject": [2.0, 1.0, 2.0], "cue": ["x", "y", "y"], "response": [0, 1, 1]}


def test_units_are_named_by_their_values():
    assert trials_of(Coin(), TABLE).units.to_list() == ["2", "1"]
    assert trials_of(Coin(), TABLE, by=["subject", "cue"]).units.to_list() == ["2/x", "1/y", "2/y"]
    assert trials_of(Coin(), TABLE, by=[]).units.to_list() == ["all"]


def test_a_units_hash_changes_only_with_what_its_model_sees():
    trials, edited = (trials_of(Coin(), TABLE | c) for c in ({}, {"cue": ["a", "y", "y"]}))
    assert trials.hashes() == edited.hashes()
    same = [a == b for a, b in zip(trials.hashes(["cue"]), edited.hashes(["cue"]), strict=True)]
    assert same == [False, True]
    assert trials.select(["1"]).hashes(["cue"]) == trials.hashes(["cue"])[1:]


def test_an_impossible_value_is_named_with_its_row():
    with pytest.raises(InputError, match="test, row 2: count is -4, but a count cannot be neg"):
        trials_of(Coin(), TABLE | {"count": [1, -4, 1]})


def test_a_column_of_lists_cannot_name_units():
    with pytest.raises(InputError, match="the column 'keys' holds lists"):
        trials_of(Coin(), TABLE | {"keys": [[1], [2], [1]]}, by=["keys"])
