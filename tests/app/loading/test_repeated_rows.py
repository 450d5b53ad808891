import numpy as np
import polars as pl
import pytest

from deciban import InputError
from tests.loading import loaded


def simulate_detection(subjects=3, blocks=1, length=100, accuracy=0.8, is_fixed=False, seed=0):
    """Trial numbers restart in each block, and no column gives the block."""
    rng = np.random.default_rng(seed)
    size = subjects * blocks * length
    stimulus = np.resize(rng.integers(0, 2, length if is_fixed else size), size)
    return pl.DataFrame(
        {
            "subject": np.repeat([f"s{i}" for i in range(subjects)], blocks * length),
            "trial": np.resize(np.arange(1, length + 1), size),
            "stimulus": stimulus,
            "response": np.where(rng.random(size) < accuracy, stimulus, 1 - stimulus),
        }
    )


@pytest.mark.parametrize(
    ("design", "start", "length"),
    [
        ({}, 100, 100),
        ({}, 290, 10),
        ({"accuracy": 1}, 0, 100),
        ({"subjects": 1}, 0, 100),
        ({"blocks": 10, "length": 20}, 200, 200),
    ],
)
@pytest.mark.parametrize("header", ["trial", "trials.thisN"])
def test_appended_copy_is_refused_with_both_rows(design, start, length, header, tmp_path):
    trials = simulate_detection(**design).rename({"trial": header})
    pl.concat([trials, trials.slice(start, length)]).write_csv(tmp_path / "lab.csv")
    message = rf"^lab\.csv, row {trials.height + 2}: {length} trials .* from row {start + 2} "
    with pytest.raises(InputError, match=message):
        loaded(tmp_path / "lab.csv", task="detection")


@pytest.mark.parametrize("columns", [[], ["trial"]])
def test_subject_repeated_in_another_file_is_refused(columns, tmp_path):
    trials = simulate_detection().drop(columns)
    trials.write_csv(tmp_path / "all.csv")
    trials.slice(100, 100).write_csv(tmp_path / "s1.csv")
    with pytest.raises(InputError, match=r"^s1\.csv, row 2: 100 trials .* row 102 of all\.csv"):
        loaded(tmp_path / "*.csv", task="detection", subjects="same")


@pytest.mark.parametrize("accuracy", [0.6, 0.9, 0.99, 1])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_blocks_with_restarting_trial_numbers_are_accepted(accuracy, is_fixed):
    for seed, (blocks, length) in enumerate([(2, 200), (2, 6), (12, 30), (150, 4)]):
        trials = simulate_detection(2, blocks, length, accuracy, is_fixed, seed)
        assert loaded(frame=trials, task="detection").frame().height == trials.height


def test_unmapped_trial_role_turns_the_check_off():
    trials = pl.concat([simulate_detection()] * 2)
    assert loaded(frame=trials, task="detection", column="trial=").frame().height == 600


def test_consistent_choices_among_repeated_gambles_are_accepted():
    rng = np.random.default_rng(0)
    payoffs = rng.integers(1, 100, (2, 40, 2)).astype(float)
    block = pl.DataFrame({"trial": range(40), "a_payoffs": payoffs[0], "b_payoffs": payoffs[1]})
    block = block.with_columns(
        a_probabilities=[0.5, 0.5],
        b_probabilities=[0.5, 0.5],
        response=payoffs[1].sum(axis=1) > payoffs[0].sum(axis=1),
        notes=pl.struct(text=pl.lit("none"), keys=["f", "j"]),
    )
    assert loaded(frame=pl.concat([block, block]), task="gamble").frame().height == 80
