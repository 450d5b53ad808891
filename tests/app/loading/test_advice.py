"""Suggested options must recover the truth, and unused columns must not change the meaning."""

import shlex

import numpy as np
import polars as pl
import pytest

from deciban import InputError
from deciban.cli.proposing import init
from deciban.loading.config import read_config
from tests.advice import follow_advice
from tests.loading import loaded, prepared, values, written

CODINGS = [
    ((-1, 1), 0),
    ((0, 1), -1),
    ((0, 1), 2),
    ((0, 1), -999),
    ((0, 1), 9),
    (("no", "yes"), "timeout"),
    (("no", "yes"), "x"),
]


@pytest.mark.parametrize(("labels", "code"), CODINGS)
def test_missing_code_advice_over_random_rates_never_removes_responses(labels, code):
    rng = np.random.default_rng(0)
    recovered_count = 0
    for miss_rate in (0.02, 0.04, 0.06, 0.15, 0.3, 0.5):
        truth = (rng.random(200) < rng.uniform(0.35, 0.65)).astype(int)
        is_missed = rng.random(200) < miss_rate
        responses = np.where(is_missed, code, np.array(labels)[truth])
        frame = pl.DataFrame({"intensity": rng.normal(size=200), "choice": responses})
        try:
            dataset, _ = follow_advice(frame=frame, task="psychometric")
        except InputError as error:
            assert "do not say which two" in str(error)
            continue
        assert values(dataset, "response") == truth[~is_missed].tolist()
        recovered_count += 1
    assert recovered_count >= 3


def test_rare_errors_beside_a_commoner_code_are_not_suggested_as_missing():
    frame = pl.DataFrame(
        {"correct": [1] * 80 + [-1] * 18 + [0] * 2, "rt": np.linspace(1, 0.3, 100)}
    )
    with pytest.raises(InputError, match="do not say which two"):
        follow_advice(frame=frame, task="choice-rt")


@pytest.mark.parametrize("columns", [["rt"], ["rt", "response"]])
def test_signed_times_are_converted_by_the_suggestion(columns):
    rng = np.random.default_rng(1)
    times, responses = (0.3 + rng.gamma(2, 0.2, 80)).round(3), (rng.random(80) < 0.8).astype(int)
    frame = pl.DataFrame({"rt": times * (2 * responses - 1), "response": responses})
    dataset, _ = follow_advice(frame=frame.select(columns), task="choice-rt")
    assert values(dataset, "response", "rt") == list(zip(responses, times, strict=True))


def test_small_negative_times_are_not_taken_for_a_sign():
    frame = pl.DataFrame({"rt": [0.5, 0.6, -0.02, 0.7, -0.05], "correct": [1, 1, 0, 1, 0]})
    with pytest.raises(InputError, match="before the stimulus"):
        follow_advice(frame=frame, task="choice-rt")


@pytest.mark.parametrize("scale", [1, 100])
def test_rounded_shares_are_converted_to_the_true_counts(scale):
    totals = np.array([30, 35, 40, 24, 36])
    successes = np.array([16, 22, 31, 22, 36])
    shares = (successes / totals).round(2) * scale
    frame = pl.DataFrame({"intensity": range(5), "successes": shares.round(2), "N": totals})
    dataset, _ = follow_advice(frame=frame, task="psychometric", column=["trials=N"])
    assert values(dataset, "successes") == successes.tolist()


def test_condition_codes_in_a_probability_are_not_taken_for_percentages():
    frame = pl.DataFrame({"stimulus": [0, 1, 1], "response": [0, 1, 0], "prior": [2, 3, 1]})
    with pytest.raises(InputError, match="check which column is mapped"):
        follow_advice(frame=frame, task="detection")


def test_detection_with_accuracy_instead_of_response_derives_it():
    frame = pl.DataFrame({"stimulus": [0, 0, 1, 1], "accuracy": [0, 1, 0, 1]})
    dataset, _ = follow_advice(frame=frame, task="detection")
    assert values(dataset, "response") == [1, 0, 0, 1]


def simulate_choices(size=120):
    rng = np.random.default_rng(2)
    stimulus, correct = rng.integers(0, 2, size), (rng.random(size) < 0.85).astype(int)
    response = np.where(correct, stimulus, 1 - stimulus)
    frame = pl.DataFrame({"response": response, "rt": 0.3 + rng.gamma(2, 0.2, size)})
    return frame, stimulus, correct


@pytest.mark.parametrize(
    "header",
    [
        *("Accuracy", "ACC", "isCorrect", "trial_correct", "data.correct", "dots_acc", "error"),
        *("stim", "corrAns", "target", "stim_side", "correct_response"),
    ],
)
def test_choice_rt_with_accuracy_or_stimulus_under_another_name_uses_it(header):
    frame, stimulus, correct = simulate_choices()
    is_stimulus = header in ("stim", "corrAns", "target", "stim_side", "correct_response")
    column = stimulus if is_stimulus else 1 - correct if header == "error" else correct
    dataset, _ = follow_advice(
        frame=frame.with_columns(pl.Series(header, column)), task="choice-rt"
    )
    assert prepared(dataset).table["right_response"].to_list() == stimulus.tolist()


def test_stim_as_condition_or_reversed_is_questioned():
    frame, stimulus, correct = simulate_choices()
    accuracy_coded = frame.with_columns(response=correct, stim=stimulus)
    for table in (accuracy_coded, frame.with_columns(stim=1 - stimulus)):
        with pytest.raises(InputError, match="do not clearly agree"):
            follow_advice(frame=table, task="choice-rt")
    for options in ({"column": "stimulus="}, {"model": "ddm[drift~stim]"}):
        assert "stimulus" not in loaded(frame=accuracy_coded, task="choice-rt", **options).mapping


def test_unrelated_two_valued_column_is_not_questioned():
    frame, _, correct = simulate_choices()
    assert set(loaded(frame=frame.with_columns(side=correct), task="choice-rt").mapping) == {
        "response",
        "rt",
    }


def test_signed_coherence_beside_responses_is_questioned():
    frame, stimulus, _ = simulate_choices()
    with pytest.raises(InputError, match="'coherence' is in doubt"):
        loaded(frame=frame.with_columns(coherence=stimulus - 0.5), task="choice-rt")


def test_set_size_with_aliased_or_implicit_accuracy_uses_it():
    frame = pl.DataFrame({"alternatives": [2, 2, 4, 4], "rt": [0.4, 0.5, 0.6, 0.7]})
    for columns in ({"Dots.ACC": [1, 1, 0, 1]}, {"stim": [1, 2, 3, 4], "resp": [1, 2, 4, 4]}):
        dataset, _ = follow_advice(frame=frame.hstack(pl.DataFrame(columns)), task="set-size")
        assert values(dataset, "correct") == [1, 1, 0, 1]


def test_psychometric_side_response_beside_accuracy_needs_a_signed_intensity(tmp_path):
    frame, stimulus, correct = simulate_choices()
    level = np.resize([1.0, 2.0, 4.0], frame.height)
    frame = frame.select("response", correct=correct, intensity=level)
    signed = frame.with_columns(intensity=level * (2 * stimulus - 1))
    assert loaded(frame=signed, task="psychometric").mapping["response"] == "response"
    assert (
        loaded(frame=frame.drop("response"), task="psychometric").mapping["response"] == "correct"
    )
    with pytest.raises(InputError, match="U-shaped"):
        loaded(frame=signed.drop("response"), task="psychometric")
    init([str(written(tmp_path, frame.write_csv()))], config=tmp_path / "deciban.toml")
    source = read_config(tmp_path / "deciban.toml").datasets["trials"]
    with pytest.raises(InputError, match="To fit accuracy, add --column response=correct"):
        loaded(**source.model_dump())


def test_init_with_a_trial_number_named_id_proposes_no_subject(tmp_path):
    path = written(tmp_path, "id,correct,rt\n1,1,.5\n2,0,.6\n3,1,.7\n")
    init([str(path)], config=tmp_path / "deciban.toml")
    assert "subject" not in read_config(tmp_path / "deciban.toml").datasets["trials"].column


@pytest.mark.parametrize("spelling", ["AB", "ab.", "ａｂ"])
def test_suggested_expression_merges_two_spellings_of_a_subject(spelling):
    frame = pl.DataFrame({"subject": ["ab", spelling], "correct": [1, 0], "rt": [0.5, 0.6]})
    with pytest.raises(InputError, match="other rows have") as raised:
        loaded(frame=frame, task="choice-rt")
    option = shlex.split(str(raised.value).split("--column ")[1].split(". If not")[0])[0]
    assert prepared(loaded(frame=frame, task="choice-rt", column=option)).names == ["ab"]


KEY_PRESSES = """corrAns,resp.keys,resp.corr,resp.rt
f,['f'],1,[0.5]
j,['f'],0,[0.6]
j,"['j', 'f']",0,"[np.float64(0.4), np.float64(0.9)]"
j,['j'],1,[0.7]
"""


@pytest.mark.parametrize(("index", "expected"), [(1, (1, 1, 0.4)), (-1, (0, 0, 0.9))])
def test_key_press_index_applies_to_key_time_and_accuracy(index, expected, tmp_path):
    columns = [f'rt="resp.rt"[{index}]', "response=resp.keys", "correct=resp.corr"]
    dataset, _ = follow_advice(written(tmp_path, KEY_PRESSES), task="choice-rt", column=columns)
    assert values(dataset, "response", "correct", "rt")[2] == expected


def test_key_presses_with_different_indices_are_refused(tmp_path):
    columns = ['rt="resp.rt"[1]', 'response="resp.keys"[-1]']
    with pytest.raises(InputError, match="one index for all"):
        loaded(written(tmp_path, KEY_PRESSES), task="choice-rt", column=columns)


def test_key_presses_without_the_right_answer_question_the_accuracy(tmp_path):
    path = written(tmp_path, KEY_PRESSES.replace("corrAns", "word"))
    options = {"task": "choice-rt", "column": ['rt="resp.rt"[1]']}
    with pytest.raises(InputError, match=r"row 4: .*do not say which one"):
        loaded(path, **options)
    assert values(loaded(path, where='"resp.rt"[2] IS NULL', **options), "rt") == [0.5, 0.6, 0.7]
