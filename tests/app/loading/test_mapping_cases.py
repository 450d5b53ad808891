"""Small made-up files that imitate real ones, each with its right result."""

from pathlib import Path

import pytest

import deciban
from deciban import InputError
from deciban.cli.proposing import init
from deciban.core.dataset import RowCounts
from deciban.loading.config import read_config
from tests.advice import follow_advice
from tests.loading import loaded, prepared, values

CASES = Path(__file__).parents[2] / "cases" / "files"


def fit_parameters(dataset, model):
    estimates = deciban.fit(dataset, models=[model]).polars("estimates")
    return dict(estimates.select("parameter", "value").rows())


def run_init(path, directory):
    init([str(path)], config=directory / "deciban.toml")
    (source,) = read_config(directory / "deciban.toml").datasets.values()
    return source


@pytest.mark.parametrize(("file", "role"), [("plain.csv", "correct"), ("hddm.csv", "stimulus")])
def test_choice_rt_with_aliased_accuracy_or_stimulus_recovers_drift(file, role, tmp_path):
    path = CASES / "accuracy-column-ignored" / file
    dataset = loaded(path, task="choice-rt")
    assert fit_parameters(dataset, "ddm")["drift"] == pytest.approx(1.24, abs=0.01)
    assert role in run_init(path, tmp_path).column


def test_deadline_with_instruction_rows_fits_only_the_trials():
    path = CASES / "other-screens-scored-as-misses" / "session.csv"
    dataset = loaded(path, task="choice-rt", column="rt=key_resp.rt", set="deadline=3")
    assert dataset.rows == RowCounts(not_a_trial=4)
    assert prepared(dataset).n_obs.tolist() == [60]
    estimates = fit_parameters(dataset, "ddm")
    assert (estimates["drift"], estimates["bound"]) == pytest.approx((1.218, 1.477), abs=0.002)


def test_gorilla_suggested_filter_keeps_only_responses(tmp_path):
    path = CASES / "gorilla-suggested-filter" / "task.csv"
    dataset, added = follow_advice(path, task="choice-rt", column=["response="], rt_unit="ms")
    assert added == [("where", "\"Zone Type\" = 'response_button_text'")]
    assert (dataset.frame().height, sum(values(dataset, "correct"))) == (16, 12)
    source = run_init(path, tmp_path)
    assert (source.where, source.missing) == (added[0][1], {})
    assert prepared(loaded(**source.model_dump())).n_obs.tolist() == [16]


def test_rare_zero_among_signed_responses_is_suggested_as_missing():
    path = CASES / "wrong-missing-code-advice" / "wheel.csv"
    dataset, added = follow_advice(path, task="psychometric")
    assert added == [("missing", "response=0")]
    assert prepared(dataset).n_obs.tolist() == [34]
    estimates = fit_parameters(dataset, "probit[guess=0,lapse=0]")
    assert (estimates["threshold"], estimates["width"]) == pytest.approx((0, 0.456), abs=0.001)


def test_proportions_as_successes_are_converted_by_the_suggestion():
    dataset, added = follow_advice(CASES / "proportions-advice" / "props.csv", task="psychometric")
    assert added == [("column", "successes=ROUND(successes * trials)")]
    assert values(dataset, "successes") == [22, 26, 32, 38]


def test_proportions_as_response_ask_for_the_number_of_trials():
    path = CASES / "proportions-advice" / "as-response.csv"
    with pytest.raises(InputError, match=r"look like proportions.*number of trials") as raised:
        loaded(path, task="psychometric")
    assert "--column 'successes=ROUND(response * N)' --column trials=N --column response=" in str(
        raised.value
    )
    columns = ["successes=ROUND(response * 40)", "trials=40", "response="]
    assert prepared(loaded(path, task="psychometric", column=columns)).n_obs.tolist() == [160]


def test_rating_matrix_with_derived_response_loads_every_trial():
    path = CASES / "rating-matrix-meta-d" / "counts.csv"
    dataset = loaded(path, task="rating", column="response=rating > 2")
    assert prepared(dataset).n_obs.tolist() == [376]
    assert "meta_d" in fit_parameters(dataset, "meta-d")


def test_isolated_999_among_milliseconds_is_suggested_as_missing():
    options = {"task": "choice-rt", "rt_unit": "ms"}
    dataset, added = follow_advice(CASES / "rt-999" / "rt999.csv", **options)
    assert added == [("missing", "rt=999")]
    expected = loaded(CASES / "rt-999" / "rt.csv", **options)
    assert prepared(dataset).hashes() == prepared(expected).hashes()


def test_several_key_presses_are_refused_until_one_is_chosen():
    path = CASES / "several-keys-in-a-cell" / "keys.csv"
    with pytest.raises(InputError, match=r"row 7: .*several key presses"):
        loaded(path, task="choice-rt")
    first, _ = follow_advice(path, task="choice-rt")
    last = loaded(path, task="choice-rt", column='rt="key_resp.rt"[-1]')
    assert first.frame().height == last.frame().height == 14
    assert (values(first, "rt")[4:6], values(last, "rt")[4:6]) == ([0.437, 0.41], [0.437, 0.81])


def test_two_argument_log_is_refused_with_a_working_rewrite():
    path = CASES / "sql-log" / "sizes.csv"
    with pytest.raises(InputError, match=r'Write LN\("n"\) / LN\(2\) for base 2'):
        loaded(path, task="psychometric", column="intensity=LOG(2, n)")
    dataset = loaded(path, task="psychometric", column='intensity=LN("n") / LN(2)')
    threshold = fit_parameters(dataset, "probit[guess=0,lapse=0]")["threshold"]
    assert threshold == pytest.approx(2.39, abs=0.005)


def test_init_with_response_time_proposes_choice_rt_and_lists_the_others(tmp_path, capsys):
    source = run_init(CASES / "init-omits-choice-rt" / "events.tsv", tmp_path)
    assert source.task == "choice-rt"
    assert "Other tasks that fit: detection, identification, estimation" in capsys.readouterr().out
    with pytest.raises(InputError, match="Choose with --task: choice-rt, detection"):
        loaded(source.file)


def test_time_candidates_are_ranked_by_their_number_of_values(tmp_path):
    path = CASES / "pavlovia-candidates" / "online.csv"
    with pytest.raises(InputError, match=r"rt could be 'choice.rt', 'intro0.rt'.*with 14, 1"):
        loaded(path, task="choice-rt")
    source = run_init(path, tmp_path)
    assert source.column == {"rt": "choice.rt", "response": "choice.keys"}
    assert prepared(loaded(**source.model_dump())).n_obs.tolist() == [14]


@pytest.mark.parametrize(
    ("file", "task", "trial_counts"),
    [
        ("rating-matrix-meta-d/counts.csv", "rating", [376]),
        ("eprime-export-header/export.txt", "choice-rt", [14]),
        ("eprime-run-log/Dots-4-1.txt", "choice-rt", [14]),
        ("jatos-json-in-txt/results.txt", "choice-rt", [14, 14]),
    ],
)
def test_init_proposal_loads_every_trial(file, task, trial_counts, tmp_path):
    source = run_init(CASES / file, tmp_path)
    assert source.task == task
    assert prepared(loaded(**source.model_dump())).n_obs.tolist() == trial_counts


def test_init_without_a_header_says_so_and_proposes_no_layout(tmp_path, capsys):
    source = run_init(CASES / "headerless-numbers" / "levels.csv", tmp_path)
    assert (source.task, source.unpivot) == (None, None)
    assert "no header row" in capsys.readouterr().out


def test_init_with_header_row_writes_it_to_the_config(tmp_path):
    config = tmp_path / "deciban.toml"
    init([str(CASES / "eprime-export-header" / "export.txt")], config=config, header_row=4)
    assert read_config(config).datasets["export"].header_row == 4


def test_subject_appended_again_is_refused_with_its_row(tmp_path):
    lines = (CASES.parent / "nightly" / "trials.csv").read_text().splitlines()
    path = tmp_path / "lab.csv"
    path.write_text("\n".join([*lines, *(line for line in lines if line.startswith("s03"))]))
    with pytest.raises(InputError, match=r"^lab\.csv, row 1002: 100 trials .* from row 202 "):
        loaded(path, task="detection")
