"""Tasks in which a column, here a bandit's reward, depends on the response."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm

import deciban
from deciban import InputError
from deciban.checks import cases

BANDIT_DATA = Path(__file__).parents[2] / "cases/numbers/bandit.csv.gz"
TRUTH = {"rate": 0.3, "beta": 5}
PLUGIN = """
import numpy as np
from scipy.special import expit
from scipy.stats import norm

from deciban import *

class Bandit(ChoiceTask):
    name = "bandit"
    roles = {"response": Role("binary", "arm"), "reward": Role("number", "pay", required=True)}
    DECLARATION

class QLearning(Learner, BinaryModel):
    name, task = "q-learning", "bandit"
    parameters = {"rate": Probability(), "beta": NonNegative(20)}

    def initial_state(self, p, x):
        return (0.0, 0.0)

    def next_state(self, p, x):
        return [q + (x.response == arm) * p.rate * (x.reward - q) for arm, q in enumerate(x.state)]

    def probability(self, p, x):
        return expit(p.beta * (x.state[1] - x.state[0]))

class Biased(BinaryModel):
    name, task, parameters = "biased", "bandit", {"share": Probability()}

    def probability(self, p, x):
        return p.share

class Reach(DensityTask):
    name, observed, consequences = "reach", ("angle",), ["error"]
    roles = {"angle": Role("number", ""), "error": Role("number", "", required=True)}

    def sample_consequences(self, x, rng):
        return {"error": 10 - x.angle}

class Adapting(Learner, DensityModel):
    name, task, parameters = "adapting", "reach", {"rate": Probability()}

    def initial_state(self, p, x):
        return 0.0

    def next_state(self, p, x):
        return x.state + p.rate * x.error

    def log_density(self, p, x):
        return norm.logpdf(x.angle, x.state)

    def sample(self, p, x, rng):
        return {"angle": rng.normal(x.state)}

@hookimpl
def deciban_tasks():
    return [Bandit(), Reach()]

@hookimpl
def deciban_models():
    return [QLearning(), Biased(), Adapting()]
"""
DECLARATIONS = {
    "unstated": "",
    "independent": "consequences = []",
    "declared": "consequences = ['reward']",
    "generated": """consequences = ['reward']

    def sample_consequences(self, x, rng):
        return {"reward": rng.random(x.count.shape) < np.where(x.response == 1, 0.75, 0.25)}
""",
}


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bandit")
    paths = {name: directory / f"bandit_{name}.py" for name in DECLARATIONS}
    for name, path in paths.items():
        path.write_text(PLUGIN.replace("DECLARATION", DECLARATIONS[name]))
    return paths


def make_design(subject_count, trial_count):
    subject, trial = np.divmod(np.arange(subject_count * trial_count), trial_count)
    return pl.DataFrame({"subject": subject, "trial": trial})


def simulate_by_loop(subject_count, trial_count):
    """The share of trials on which each simulated agent chose the better arm."""
    rng, agents = np.random.default_rng(0), np.arange(subject_count)
    q, total = np.zeros((subject_count, 2)), 0
    for _ in range(trial_count):
        arm = (rng.random(subject_count) < expit(TRUTH["beta"] * (q[:, 1] - q[:, 0]))).astype(int)
        reward = rng.random(subject_count) < np.where(arm == 1, 0.75, 0.25)
        q[agents, arm] += TRUTH["rate"] * (reward - q[agents, arm])
        total += arm
    return total / trial_count


def get_checks(result):
    return result.lr_tests.filter(pl.col("unit").is_not_null(), alt_model="saturated")


@pytest.mark.parametrize("declaration", ["unstated", "declared"])
def test_adequacy_of_true_learner_is_not_rejected(plugins, declaration):
    result = deciban.compare(
        BANDIT_DATA, "bandit", "q-learning", plugins=plugins[declaration], intervals="wald"
    )
    assert get_checks(result)["p_value"].count() >= 15
    assert (get_checks(result)["p_value"] <= 0.05).sum() <= 3
    assert result.rankings["adequate"].to_list() == [True]


@pytest.mark.parametrize(
    ("declaration", "remedy"),
    [("unstated", r"uses reward only after.*consequences = \[\]"), ("declared", "sample_conseq")],
)
def test_simulate_without_generator_is_refused(plugins, declaration, remedy):
    with pytest.raises(InputError, match=remedy):
        deciban.simulate(BANDIT_DATA, "bandit", "q-learning", TRUTH, plugins=plugins[declaration])


def test_simulate_with_independent_column_keeps_its_values(plugins):
    table = deciban.simulate(
        BANDIT_DATA, "bandit", "q-learning", TRUTH, plugins=plugins["independent"]
    )
    assert table["reward"].to_list() == pl.read_csv(BANDIT_DATA)["reward"].to_list()


def test_power_with_learner_as_rival_is_refused(plugins):
    models, options = ["biased", "q-learning"], {"plugins": plugins["unstated"], "replicates": 5}
    with pytest.raises(InputError, match="uses reward only after"):
        deciban.power(BANDIT_DATA, "bandit", models, {"share": 0.5}, **options)


def test_bootstrap_without_generator_reports_reason(plugins):
    result = deciban.compare(
        pl.read_csv(BANDIT_DATA).filter(subject=0),
        "bandit",
        ["q-learning", "q-learning[rate=0.5]"],
        plugins=plugins["unstated"],
        bootstrap=19,
        adequacy="simulated",
    )
    assert result.lr_tests["message"].str.contains("nothing can be simulated").all()
    assert result.lr_tests["n_replicates"].is_null().all()


def test_simulate_with_generator_matches_explicit_loop(plugins):
    options = {"plugins": plugins["generated"]}
    table = deciban.simulate(make_design(400, 60), "bandit", "q-learning", TRUTH, **options)
    expected = simulate_by_loop(4000, 60)
    assert table["response"].mean() == pytest.approx(expected.mean(), abs=4 * expected.std() / 20)
    payoffs = table.group_by("response").agg(pl.col("reward").mean()).sort("response")
    assert payoffs["reward"].to_list() == pytest.approx([0.25, 0.75], abs=0.03)
    alone = deciban.simulate(make_design(1, 60), "bandit", "q-learning", TRUTH, **options)
    assert alone.rows() == table.head(60).rows()


def test_static_model_with_generator_is_simulated_and_not_rejected(plugins):
    options = {"plugins": plugins["generated"]}
    table = deciban.simulate(make_design(10, 200), "bandit", "biased", {"share": 0.6}, **options)
    assert table.filter(response=1)["reward"].mean() == pytest.approx(0.75, abs=0.05)
    result = deciban.compare(table, "bandit", "biased", **options)
    # Without reward there is no design column, and so nothing left to check.
    assert get_checks(result)["df"].to_list() == [0] * 10


def test_density_learner_with_generator_converges_on_target(plugins):
    options = {"plugins": plugins["generated"]}
    table = deciban.simulate(make_design(200, 10), "reach", "adapting", {"rate": 0.2}, **options)
    assert (table["angle"] + table["error"]).to_numpy() == pytest.approx(10)
    means = table.group_by("trial").agg(pl.col("angle").mean()).sort("trial")["angle"]
    tolerance = norm.isf(1e-5) * 1.1 / np.sqrt(200)
    assert means.to_numpy() == pytest.approx(10 * (1 - 0.8 ** np.arange(10)), abs=tolerance)


def test_check_of_learner_with_unstated_consequences_passes(plugins):
    (case,) = [c for c in cases(plugins["unstated"]) if "q-learning" in str(c) and "runs" in str(c)]
    case.verify()
