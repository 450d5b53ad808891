import numpy as np
import polars as pl
import pytest

from deciban import InputError
from deciban.core.dataset import RowCounts
from deciban.core.engine.design import batches
from deciban.core.task import ChoiceTask, Role
from deciban.loading.load import load
from deciban.loading.source import Source
from tests.loading import loaded, prepared, values, written


@pytest.fixture
def read(tmp_path):
    return lambda text, task="choice-rt", **options: loaded(
        written(tmp_path, text.replace("|", "\n")), task=task, **options
    )


@pytest.mark.parametrize(
    "header",
    [
        "participant,key_resp.corr,key_resp.rt",
        "Subject,Dots.ACC,Dots.RT",
        "subject_nr,correct,response_time",
        "Subj_idx,Accuracy,RT_dec",
        "Participant Private ID, CORRECT ,Reaction Time",
    ],
)
def test_usual_names_map_themselves(read, header):
    dataset = read(f"{header}|01,1,0.5|02,0,0.6", task=None)
    assert values(dataset, "subject", "correct", "rt") == [("01", 1, 0.5), ("02", 0, 0.6)]
    assert dataset.mapping["rt"] == header.split(",")[2]


@pytest.mark.parametrize("coding", ["1 0", "1 -1", "TRUE False", "Yes no", "1.0 0.0"])
def test_two_valued_codings(read, coding):
    yes, no = coding.split()
    assert values(read(f"response,rt|{yes},0.5|{no},0.6"), "response") == [1, 0]


def test_what_jspsych_showed_is_not_taken_for_the_stimulus_role(read):
    dataset = read("stimulus,correct,rt|a.png,true,.5|b.png,false,.6|c.png,true,.7")
    assert set(dataset.mapping) == {"correct", "rt"}


def test_the_kinds_of_unfitted_row_are_counted_apart(read):
    rows = "|1,,,|1,0.1,1,0.5|1,0.1,,|1,0.2,0,-999||0,0.1,1,0.4|,0.1,1,0.7|1,0.2,0,0.6|The end"
    dataset = read("block,strength,correct,rt" + rows, missing="rt=-999", where="block > 0")
    assert dataset.rows == RowCounts(not_a_trial=3, no_response=2, excluded=1, filter_null=1)
    assert values(dataset, "_row") == [3, 9]


def test_a_deadline_keeps_the_trials_without_a_response_but_not_the_instructions(read):
    text = "trial_type,correct,rt|intro,,5.3|dots,1,0.5|dots,,|dots,0,0.6"
    dataset = read(text, set="deadline=2")
    assert dataset.rows == RowCounts(not_a_trial=1)
    assert dataset.notes == ["Trials without a response, which are scored: 1."]
    assert prepared(dataset).n_obs.tolist() == [3]


def test_milliseconds_become_the_same_floats_as_seconds(read):
    times = range(300, 900)
    dataset = read("correct,rt" + "".join(f"|1,{t}" for t in times), rt_unit="ms")
    assert values(dataset, "rt") == [float(f"0.{t}") for t in times]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("correct,rt|1,512|0,640", {}, "--rt-unit ms"),
        ("subject,correct,rt|a,1,.5|a,1,.6|a,1,.7|b,0,640", {}, "subject b.*--rt-unit"),
        ("correct,rt|1,0.5|0,0.6", {"rt_unit": "ms"}, "looks like seconds"),
        ("correct,rt|1,0.5|0,0|1,0|1,-10", {}, r"row 3 \(2 more.*--missing rt=-10,0"),
        ("correct,rt|1,0.5|0,999|1,0.7", {}, r"1 of 3 rows.*--missing rt=999"),
        ("correct,rt|1,950|1,1200|1,999|0,999|1,999", {"rt_unit": "ms"}, "--missing rt=999"),
        ("correct,rt,strength|1,.5,1|0,.6,-999", {}, "--missing strength=-999"),
        ("correct,rt|1,.5|0,.6|-1,.7", {}, "--missing correct=CODE"),
        ("correct,rt|1,0.5|2,0.6", {}, "direction matters.*--map correct=1:0,2:1"),
        ("response,rt,prior|1,.5,75|0,.6,25", {}, "prior / 100"),
        ("response,rt,strength|1,.5,20|0,.6,8", {}, "'strength' is in doubt"),
        ("stimulus,correct,rating|1,1,4|0,1,2", {"task": "rating"}, "'rating' is in doubt"),
        ("stimulus,rating|1,1|0,2|1,3|0,-1", {"task": "rating"}, "--missing rating=-1"),
        ("correct,a.rt,b.rt|1,.5,.6", {}, "rt could be 'a.rt', 'b.rt'"),
        ("correct,time|1,.5", {}, "no column for rt"),
        ("correct,rt|1,.5|1,slow", {}, "row 3: rt is 'slow'"),
        ("correct;rt|1;1,250|1;640", {"rt_unit": "ms"}, "--decimal"),
        ("subject,correct,rt|ab,1,.5|AB,1,.6", {}, "LOWER"),
        ("response,rt|a,.5|b,.6|c,.7", {"map": "response=a:1,b:0"}, "row 4: response is 'c'"),
        ("correct,rt|1,.5", {"set": "dedline=2"}, "Did you mean 'deadline'"),
        ("correct,rt|1,.5", {"where": "rt > 100"}, "keeps no rows"),
        ("correct,rt|1,.5", {"missing": "time=0"}, "no column 'time'"),
        ("stimulus,response|1,0", {"task": None}, "several tasks"),
        ("correct,rt,strength|1,.5,1|1,.6,", {}, "row 3: strength is empty"),
        ("correct,rt,count|1,.5,1|1,.6,-2", {}, "row 3: count is -2"),
        ("correct,rt,count|1,.5,1|1,.6,1.5|1,.7,2", {}, "row 3: count is 1.5"),
    ],
)
def test_doubtful_data_are_refused_with_file_and_remedy(read, text, options, message):
    with pytest.raises(InputError, match=rf"^trials\.csv.*{message}"):
        prepared(read(text, **options))


def test_ordinary_milliseconds_are_not_mistaken_for_codes():
    random = np.random.default_rng(0)
    for size in (20, 200, 2000, 20_000) * 5:
        rt = np.append(random.lognormal(6.7, 0.4, size).round(), 999)
        dataset = loaded(frame=pl.DataFrame({"rt": rt, "correct": 1}), rt_unit="ms")
        assert dataset.frame().height == size + 1


def test_a_value_that_looks_like_a_code_can_be_vouched_for(read):
    assert values(read("correct,rt|1,0.5|0,999|1,0.7", column="rt=(rt)"), "rt")[1] == 999


def test_a_declared_code_in_a_design_role_drops_the_trial(read):
    dataset = read("correct,rt,strength|1,.5,1|0,.6,-999", missing="strength=-999")
    assert (values(dataset, "rt"), dataset.rows.no_response) == ([0.5], 1)


def test_a_fixation_with_a_time_and_an_accuracy_is_not_fitted_unasked(read):
    text = "Zone Type,correct,rt|fixation,0,0.5|response_keyboard,1,0.7"
    with pytest.raises(InputError, match="row 2: Zone Type is 'fixation'"):
        read(text, where="rt > 0")
    assert values(read(text, where="\"zone type\" <> 'fixation'"), "rt") == [0.7]


def test_a_simulated_file_says_so(read):
    assert read("correct,rt,simulated_from|1,0.5,ddm").description == "Simulated from ddm."


def test_a_trial_counter_is_not_taken_for_counts(read):
    text = "count,correct,rt" + "".join(f"|{number},1,0.5" for number in range(1, 11))
    with pytest.raises(InputError, match="like a trial number"):
        read(text)
    assert prepared(read(text, column="count=")).n_obs.tolist() == [10]
    assert prepared(read(text, column="count=count")).n_obs.tolist() == [55]


def test_a_map_matches_numbers_any_case_and_missing_words(read):
    text = "key,correct,rt|Space,2.0,0.5|None,1.0,0.6|x,1.0,0.7"
    recodings = ["response=space:1,None:0,x:", "correct=1:0,2:1"]
    dataset = read(text, column="response=key", map=recodings)
    assert values(dataset, "response", "correct") == [(1, 1), (0, 0)]
    assert dataset.rows.no_response == 1


def test_else_does_not_invent_a_response(read):
    column = "response=CASE WHEN key = 'f' THEN 1 ELSE 0 END"
    assert values(read("key,rt|f,.5|,.6|j,.7", column=column), "response") == [1, 0]


def test_a_column_that_only_bears_a_roles_name_does_not_play_it(read):
    text = "strength,response,rt|20,1,0.5|8,0,0.6"
    table = read(text, column=["strength=", "correct=response"]).frame()
    assert set(table.columns) == {
        "file_strength",
        "file_response",
        "correct",
        "rt",
        "_file",
        "_row",
    }
    centred = read(text, column="strength=strength - 16")
    assert values(centred, "strength", "file_strength") == [(4, 20), (-8, 8)]


def test_other_columns_serve_units_and_specs_in_any_case(read):
    text = "ID,Theta,correct,rt|007,0.5,1,0.5|7,-1.5,0,0.6"
    dataset = read(text, by="id", column="high=theta > 0", model="ddm[bound~linear(theta)]")
    assert prepared(dataset).units.to_list() == ["007", "7"]
    assert values(dataset, "theta", "high") == [(0.5, True), (-1.5, False)]


def test_trial_rows_and_counts_give_the_same_cells():
    random = np.random.default_rng(1)
    columns = {"prior": [0.2, 0.8], "stimulus": [0, 1], "response": [0, 1]}
    rows = pl.DataFrame({name: random.choice(levels, 200) for name, levels in columns.items()})
    counts = rows.group_by(list(columns), maintain_order=True).len("count")
    one, other = (batches(prepared(loaded(frame=f, task="detection")))[0] for f in (rows, counts))
    np.testing.assert_array_equal(one.counts, other.counts)
    assert one.counts.sum() == 200


class Sides(ChoiceTask):
    name = "sides"
    roles = {
        "stimulus": Role("binary", "the side shown", symmetric=True),
        "response": Role("binary", "the side chosen", symmetric=True),
        "prior": Role("probability", "of side 1"),
        "noise": Role("vector", "the samples"),
    }


def sides(options=None, **columns):
    return load(Source(**options or {}), {"sides": Sides()}, [], pl.DataFrame(columns))


def test_symmetric_roles_are_turned_the_same_way():
    dataset = sides(stimulus=["right", "right"], response=["Left", "right"])
    assert values(dataset, "stimulus", "response") == [(1, 0), (1, 1)]


@pytest.mark.parametrize("other", [{"stimulus": ["word", "non"]}, {"prior": [0.2, 0.2]}])
def test_labels_need_a_map_where_another_role_fixes_the_sides(other):
    with pytest.raises(InputError, match="direction matters"):
        sides(response=["W", "N"], **other)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, {"noise": [[1.0, 2.0], [3.0, 4.0]], "response": [1, 0]}),
        ({}, {"noise": ["[1, 2]", "[3.0, 4]"], "response": [1, 0]}),
        ({"column": "noise=n_*"}, {"n_1": [1, 3], "n_2": [2, 4], "response": [1, 0]}),
        ({"stack": 2}, {"noise": [1, 2, 3, 4], "response": [1, 1, 0, 0]}),
        ({"stack": "t"}, {"noise": [1, 2, 3, 4], "response": [1, 1, 0, 0], "t": [7, 7, 8, 8]}),
    ],
)
def test_vectors_from_each_layout(options, columns):
    assert values(sides(options, **columns), "noise", "response") == [([1, 2], 1), ([3, 4], 0)]


@pytest.mark.parametrize(("stack", "message"), [(3, "expects 3"), (4, "differs from the first")])
def test_a_wrong_stack_is_refused(stack, message):
    with pytest.raises(InputError, match=message):
        sides({"stack": stack}, noise=[1, 2, 3, 4], response=[1, 1, 0, 0])


def test_a_lookup_adds_summaries_of_another_file(read, tmp_path):
    other = written(tmp_path, "ID,x\n1,2\n1,4\n2,9\n2,1\n2,99\n", "other.csv")
    lookup = {"file": other, "on": "id", "where": "x < 50", "column": "level=AVG(x)"}
    dataset = read("id,correct,rt|2,1,.5|1,1,.6", lookup=lookup, column="strength=level")
    assert values(dataset, "strength") == [5, 3]
    with pytest.raises(InputError, match="several values"):
        read("id,correct,rt|2,1,.5", lookup=lookup | {"column": "level=x"})


@pytest.mark.parametrize("header", ["id", "ID", "Participant Code", "SubjID", "ppt", "monkey"])
def test_what_may_be_people_is_not_pooled_unasked(read, header):
    text = f"{header},correct,rt|1,1,.5|1,0,.6|2,1,.7|2,1,.8"
    with pytest.raises(InputError, match=f"--column '?subject={header}.* --by ''"):
        read(text)
    assert prepared(read(text, column=f"subject={header}")).names == ["1", "2"]
    assert prepared(read(text, by="")).names == ["all"]


@pytest.mark.parametrize("codes", ["1234", "7777"])
def test_a_trial_number_or_one_persons_code_needs_no_question(read, codes):
    assert prepared(read("id,correct,rt" + "".join(f"|{c},1,.5" for c in codes))).names == ["all"]


def test_a_misspelled_role_does_not_become_a_new_column(read):
    text = "who,correct,rt|1,1,.5|2,0,.6"
    with pytest.raises(InputError, match="Did you mean 'subject'"):
        read(text, column="subjcet=who")
    assert prepared(read(text, column="subjcet=who", by="subjcet")).names == ["1", "2"]
    assert values(read(text, column="subject2=who * 2"), "subject2") == [2, 4]


@pytest.mark.parametrize("use", [{"by": ["cue"]}, {"model": ["ddm[drift~cue]"]}])
def test_a_level_in_two_spellings_is_refused_until_the_user_decides(read, use):
    text = "Cue,correct,rt|Left,1,0.5|left,0,0.6|right,1,0.7"
    with pytest.raises(InputError, match=r"row 3: [Cc]ue is 'left', but other rows have 'Left'"):
        read(text, **use)
    for remedy, n_levels in (("LOWER(Cue)", 2), ("(Cue)", 3)):
        assert read(text, column={"cue": remedy}, **use).frame()["cue"].n_unique() == n_levels
