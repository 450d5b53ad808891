"""Simulated sessions in the layouts of experiment programs: advice must lead to the true trials."""

import numpy as np
import polars as pl
import pytest

from deciban import InputError, Program
from deciban.cli.proposing import init
from deciban.loading.config import read_config
from deciban.loading.load import load
from deciban.loading.source import Source
from deciban.registry.discovery import discover
from tests.advice import follow_advice
from tests.loading import loaded, prepared, values, written

DEADLINE_MS = 3000


def simulate_trials(seed):
    """Return dicts with the right key, the key pressed (None for a miss), accuracy and time."""
    rng = np.random.default_rng(seed)
    trials = []
    for index in range(rng.integers(50, 90)):
        answer, other = rng.permutation(["f", "j"]).tolist()
        is_correct = bool(rng.random() < 0.85)
        ms = int(min(2900, 250 + rng.lognormal(5.8, 0.5)))
        trial = {"answer": answer, "key": answer if is_correct else other, "ms": ms}
        if index % 17 == 5:
            trial |= {"key": None, "ms": None}
        trials.append(trial | {"index": index, "correct": int(trial["key"] == answer)})
    return trials


def to_seconds(ms):
    return None if ms is None else ms / 1000


def write_psychopy(trials):
    info = {"participant": "p1", "date": "2020-01-01", "frameRate": 60}
    yield {"intro.keys": "space", "intro.rt": 7.5, **info}
    yield {"welcome.started": 0.1, **info}
    for t in trials[:6]:
        yield {"corrAns": t["answer"], "practice.thisN": t["index"], "blocks.thisN": 0, **info} | {
            "practice_resp.keys": t["key"],
            "practice_resp.corr": t["correct"],
            "practice_resp.rt": to_seconds(t["ms"]),
        }
    for t in trials:
        yield {"corrAns": t["answer"], "trials.thisN": t["index"], "blocks.thisN": 0, **info} | {
            "resp.keys": t["key"] or "None",
            "resp.corr": t["correct"],
            "resp.rt": to_seconds(t["ms"]),
            "slider.response": t["key"] and 3,
            "too_slow_text.started": None if t["key"] else 12.5,
        }
        if t["index"] % 20 == 19:
            yield {"trials.thisN": t["index"], "blocks.thisN": 0, "rest.started": 9.0, **info}


def write_psychopy_without_accuracy(trials):
    for row in write_psychopy(trials):
        if "rest.started" not in row:
            yield {header: value for header, value in row.items() if ".corr" not in header}


def write_jspsych(trials, trial_type="image-keyboard-response", has_task=True):
    html = "html-keyboard-response"
    rows = [{"trial_type": "preload"}, {"trial_type": html, "stimulus": "<p>Hello</p>"}]
    rows[1] |= {"response": "enter", "rt": 5230}
    for t in trials:
        rows.append({"trial_type": html, "stimulus": "<div>+</div>", "task": "fixation"})
        rows.append(
            {"trial_type": trial_type, "stimulus": f"{t['index'] % 9}.png", "task": "response"}
            | {"response": t["key"], "rt": t["ms"], "correct_response": t["answer"]}
            | {"correct": bool(t["correct"])}
        )
    for index, row in enumerate(rows):
        yield {**row, "trial_index": index, **({} if has_task else {"task": None})}


def write_jspsych_with_one_plugin(trials):
    return write_jspsych(trials, "html-keyboard-response")


def write_jspsych_without_tags(trials):
    return write_jspsych(trials, "html-keyboard-response", has_task=False)


def write_gorilla(trials):
    def make_row(zone, ms, response=None, correct=0, timed_out=None):
        return {"Participant Private ID": 9001, "Zone Type": zone, "Reaction Time": ms} | {
            "Response": response,
            "Correct": correct,
            "Timed Out": timed_out,
        }

    yield make_row("continue_button", 8000.5)
    yield make_row(None, "LOADING DELAY", "A loading delay was detected.")
    for t in trials:
        yield make_row("fixation", 500)
        yield make_row("content_audio", 5.5, "AUDIO STARTED")
        timed_out = None if t["key"] else 1
        yield make_row("response_keyboard", t["ms"] or 3001, t["key"], t["correct"], timed_out)


def write_eprime(trials):
    for t in trials:
        yield {"Subject": 4, "Procedure[Trial]": "TrialProc", "Fix.RT": 0, "Fix.ACC": 0} | {
            "Dots.ACC": t["correct"],
            "Dots.CRESP": t["answer"],
            "Dots.RESP": t["key"],
            "Dots.RT": t["ms"] or 0,
        }
        if t["index"] == 30:
            yield {"Subject": 4, "Procedure[Trial]": "RestProc"}


def write_opensesame(trials):
    for t in trials:
        yield {"subject_nr": 1, "acc": 87.5, "avg_rt": 600 + t["index"]} | {
            "correct": t["correct"],
            "correct_response": t["answer"],
            "count_trial_sequence": t["index"],
            "response": t["key"] or "None",
            "response_time": t["ms"] or DEADLINE_MS,
        }


def write_labjs(trials):
    yield {"sender": "Start", "ended_on": "response", "duration": 6100, "response": "continue"}
    for t in trials:
        yield {"sender": "Cross", "ended_on": "timeout", "duration": 500}
        yield {"sender": "Stimulus", "ended_on": "response" if t["key"] else "timeout"} | {
            "duration": t["ms"] or DEADLINE_MS - 8,
            "response": t["key"],
            "correctResponse": t["answer"],
            "correct": bool(t["correct"]) if t["key"] else None,
        }


def write_inquisit(trials):
    yield {"subject": 1, "trialcode": "instructions", "response": 57, "correct": 1, "latency": 7000}
    for t in trials:
        yield {"subject": 1, "trialcode": "dots", "trialnum": t["index"] + 1} | {
            "response": {"f": 33, "j": 36, None: 0}[t["key"]],
            "correct": t["correct"],
            "latency": t["ms"] or DEADLINE_MS,
        }


def write_psytoolkit(trials):
    for t in trials:
        yield {"status": 2 - t["correct"] if t["key"] else 3, "rt": t["ms"] or DEADLINE_MS}


def write_bids(trials):
    for t in trials:
        yield {"onset": 4.0 * t["index"], "duration": 0.5, "trial_type": "fixation"}
        yield {
            "onset": 4.0 * t["index"] + 0.5,
            "duration": 3,
            "trial_type": f"{t['answer']}_cue",
        } | {
            "response_time": to_seconds(t["ms"]),
            "accuracy": t["correct"] if t["key"] else None,
        }


def write_signed_times(trials):
    for t in trials:
        signed = to_seconds(t["ms"]) * (2 * t["correct"] - 1) if t["key"] else -999
        yield {"subj_idx": 0, "rt": signed, "correct": t["correct"]}


def write_time_limits(trials):
    for t in trials:
        yield {"error": 1 - t["correct"], "RT": t["ms"] or DEADLINE_MS}


def write_worded_times(trials):
    for t in trials:
        yield {"isCorrect": t["correct"], "rt": to_seconds(t["ms"]) or "timeout"}


LAYOUTS = [function for name, function in list(globals().items()) if name.startswith("write_")]
IN_SECONDS = {write_psychopy, write_psychopy_without_accuracy, write_bids, write_signed_times}
IN_SECONDS |= {write_worded_times}


def save_session(layout, trials, directory):
    path = directory / "session.csv"
    rows = [{k: None if v is None else str(v) for k, v in row.items()} for row in layout(trials)]
    pl.DataFrame(rows, infer_schema_length=None).write_csv(path)
    return path


def get_outcomes(dataset):
    """Return (accuracy, time) for each prepared trial, and (None, None) for a miss."""
    is_correct = (pl.col("response") == pl.col("right_response")).cast(pl.Int64)
    return prepared(dataset).table.select(is_correct, "rt").rows()


def get_true_outcomes(trials):
    return [(t["correct"], t["ms"] / 1000) if t["key"] else (None, None) for t in trials]


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(LAYOUTS)))
def test_advice_with_deadline_gives_true_trials_and_misses(layout, seed, tmp_path):
    trials = simulate_trials(seed)
    path = save_session(layout, trials, tmp_path)
    deadline = 3 if layout in IN_SECONDS else DEADLINE_MS
    options = {"task": "choice-rt", "set": [f"deadline={deadline}"]}
    try:
        dataset, _ = follow_advice(path, **options)
    except InputError as error:
        # A miss has no side unless the stimulus is mapped.
        assert str(error).endswith("fit accuracy alone with --column response=")
        dataset, _ = follow_advice(path, column=["response="], **options)
    assert get_outcomes(dataset) == get_true_outcomes(trials)
    assert dataset.rows.no_response == 0
    set_apart = sum(count for _, count in dataset.rows)
    assert set_apart + len(trials) == len(list(layout(trials)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_init_for_each_layout_proposes_the_answered_trials(layout, tmp_path):
    trials = simulate_trials(2)
    init([str(save_session(layout, trials, tmp_path))], config=tmp_path / "deciban.toml")
    dataset = loaded(**read_config(tmp_path / "deciban.toml").datasets["session"].model_dump())
    assert get_outcomes(dataset) == get_true_outcomes([t for t in trials if t["key"]])
    assert dataset.rows.no_response == sum(not t["key"] for t in trials)


@pytest.mark.parametrize(
    ("rows", "exclusion", "confirmation"),
    [
        ("a,1,.5|b,0,.6|,,|a,1,.7", "note IS NOT NULL", "note=NA"),
        (",1,.5|,0,.6|pause,,|,1,.7", "note IS NULL", "note=pause"),
        ("a,1,.5|a,0,.6|b,,|a,1,.7", "note IS DISTINCT FROM 'b'", "note=b"),
    ],
)
def test_ambiguous_row_with_deadline_is_questioned(rows, exclusion, confirmation, tmp_path):
    lines = ["subject,note,correct,rt", *(f"s1,{row}" for row in rows.split("|"))]
    path = written(tmp_path, "\n".join(lines))
    options = {"task": "choice-rt", "set": "deadline=2"}
    with pytest.raises(InputError, match=f"row 4: .*another screen.*--missing {confirmation}"):
        loaded(path, **options)
    assert prepared(loaded(path, where=exclusion, **options)).n_obs.tolist() == [3]
    assert prepared(loaded(path, missing=confirmation, **options)).n_obs.tolist() == [4]
    assert loaded(path, task="choice-rt").rows.no_response == 1


def test_miss_lacking_only_response_columns_is_scored(tmp_path):
    text = "onset,trial_type,key,confidence,correct,rt\n1,go,f,2,1,.5\n5,timeout,,,,\n9,go,j,1,0,.6"
    dataset = loaded(written(tmp_path, text), task="choice-rt", set="deadline=2")
    assert prepared(dataset).n_obs.tolist() == [3]


def test_several_response_zones_are_described_without_a_filter(tmp_path):
    rows = "response_keyboard,1,500\nresponse_slider,0,900\nfixation,0,250\n" * 3
    path = written(tmp_path, "Zone Type,Correct,Reaction Time\n" + rows)
    with pytest.raises(InputError, match=r"'response_keyboard' \(3\), 'response_slider' \(3\)"):
        follow_advice(path, task="choice-rt", rt_unit="ms")


def test_plugin_program_adds_headers_and_event_types(tmp_path):
    plugin = written(
        tmp_path,
        "from deciban import Program, hookimpl\n"
        "@hookimpl\n"
        "def deciban_programs():\n"
        "    return [Program('rig', columns={'rt': ['t_*'], 'correct': ['ok']},\n"
        "                    event_columns=['what'], other_events=['reward'])]\n",
        "rig.py",
    )
    registry = discover([plugin])
    assert all(isinstance(program, Program) for program in registry.programs)
    frame = pl.DataFrame({"what": ["lick", "reward"], "ok": [1, 0], "t_lick": [0.4, 0.1]})

    def load_frame(**options):
        source = Source(task="choice-rt", **options)
        return load(source, registry.tasks, registry.readers, frame, registry.programs)

    with pytest.raises(InputError, match="--where: what = 'lick'"):
        load_frame()
    assert values(load_frame(where="what = 'lick'"), "correct", "rt") == [(1, 0.4)]


def test_jspsych_button_instructions_with_a_valid_response_are_questioned(tmp_path):
    rows = ["0,html-button-response,0,4000", "1,image-button-response,0,500"]
    rows += ["2,image-button-response,1,600"]
    path = written(tmp_path, "\n".join(["trial_index,trial_type,response,rt", *rows]))
    with pytest.raises(InputError, match="by a test of trial_type"):
        follow_advice(path, task="choice-rt", rt_unit="ms")


def test_condition_without_a_strength_is_not_suggested_for_exclusion(tmp_path):
    text = "trial_type,stimulus,response,strength\nsignal,1,1,2\nsignal,1,0,1\nnoise,0,0,\n"
    with pytest.raises(InputError, match="strength is empty"):
        follow_advice(written(tmp_path, text), task="detection")
