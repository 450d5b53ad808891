# ruff: noqa: F811
import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot

import deciban
from deciban.core.errors import InputError
from deciban.figures.agreement import Agreement
from tests.core.toys import Coin, Line, Measure, Normal
from tests.fitting import fit_spec, trials_of
from tests.odd_lab import DATASET, MODEL, PLUGIN, UNITS, odd, own_odd  # noqa: F401

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


def plot(lab, figure=None, **options):
    plugins = [lab.folder / name for name in ("coins.py", "handed.py", "odd.py")]
    return deciban.plot(deciban.open(lab.db, DATASET), figure, plugins=plugins, **options)


def test_the_default_is_the_tasks_figure_with_names_as_text(odd):
    ax = plot(odd, unit=UNITS[0])
    ax.figure.canvas.draw()
    data, *curves = ax.lines
    assert data.get_ydata() == pytest.approx([0.3, 0.7])
    assert curves[0].get_ydata()[[0, 2, 4]] == pytest.approx([0.3, 0.5, 0.7], abs=1e-4)
    labels = [text.get_text().lstrip("\u200b") for text in ax.figure.legends[0].texts]
    assert labels == ["data", MODEL, "handed", "biased (rejected)"]


def test_evidence_is_each_units_difference_in_bic(odd):
    ax = plot(odd, "evidence", models=[MODEL, "biased"])
    ax.figure.canvas.draw()
    bic = {(u, m): b for u, m, b in odd.sql("SELECT unit, model, bic FROM fits")}
    gaps = sorted(bic[unit, "biased"] - bic[unit, MODEL] for unit in UNITS)
    assert ax.lines[-1].get_ydata() == pytest.approx(gaps)
    assert UNITS[3] in [label.get_text() for label in ax.get_xticklabels()]


def test_a_profile_is_the_binomial_likelihood(odd):
    _, ax = pyplot.subplots()
    assert plot(odd, "profiles", unit=UNITS[1], models="biased", ax=ax) is ax
    p, drop = ax.lines[-1].get_data()
    exact = 105 * np.log(p / 0.525) + 95 * np.log((1 - p) / 0.475)
    assert drop == pytest.approx(exact, abs=1e-4)


def test_observed_against_predicted_on_choices_and_densities():
    level = np.repeat([-1.0, 0, 1], 2)
    counts = {"level": level, "response": [0, 1] * 3, "count": [80, 20, 70, 30, 10, 90]}
    y = np.random.default_rng(0).exponential(size=4000)
    drawn = []
    for task, model, table in (
        (Coin(), Line(), counts),
        (Measure(), Normal(), {"y": y, "level": 0 * y}),
    ):
        trials, ax = trials_of(task, table), pyplot.subplots()[1]
        Agreement().draw(ax, deciban.FigureData(trials, [fit_spec(trials, [model], model.name)]))
        drawn.append(ax.lines[-1].get_data())
    (_, seen), (predicted, below) = drawn
    assert seen == pytest.approx([0.2, 0.3, 0.9])
    # A fitted normal has its median at the mean, below which lies 1 − 1/e of an exponential.
    assert (predicted[9], below[9]) == pytest.approx((0.5, 1 - 1 / np.e), abs=0.02)


def test_results_in_memory_can_be_drawn():
    results = deciban.fit("braida-durlach", models=["midpoint", "independence"])
    assert deciban.plot(results, "evidence").get_xlabel() == "ΔBIC"
    with pytest.raises(InputError, match="Did you mean 'estimates'"):
        deciban.plot(results, "estimate")


@pytest.mark.parametrize(
    ("kind", "magic"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")]
)
def test_the_command_writes_each_format_reproducibly(odd, tmp_path, kind, magic):
    images = []
    for name in ("a", "b"):
        assert odd("plot", DATASET, tmp_path / f"{name}.{kind}", "--figure", "evidence").code == 0
        images.append((tmp_path / f"{name}.{kind}").read_bytes())
    assert images[0].startswith(magic)
    assert images[0] == images[1]


def test_a_model_that_changed_since_its_fit_is_not_drawn(own_odd):
    own_odd.write("odd.py", PLUGIN.replace("x.hand - 0.5", "x.hand - 0.4"))
    with pytest.warns(UserWarning, match="changed since the fit"):
        labels = [line.get_label() for line in plot(own_odd).lines]
    assert [label.split()[0] for label in labels] == ["data", "handed", "biased"]
    result = own_odd("plot", DATASET, "a.svg", "--model", MODEL, "--plugin", "odd.py")
    assert (result.code, "changed since the fit" in result.err) == (2, True)


def test_without_their_plugins_only_the_stored_numbers_are_drawn(odd, tmp_path):
    (tmp_path / "empty.toml").write_text("")
    bare = ["--config", tmp_path / "empty.toml", "--db", odd.db]
    listed = odd("plot", DATASET, *bare)
    assert [line.split()[0] for line in listed.out.splitlines()[2:]] == ["evidence", "estimates"]
    assert "--plugin" in listed.err
    assert odd("plot", DATASET, tmp_path / "a.svg", "--figure", "estimates", *bare).code == 0


def test_a_recovery_study_can_be_drawn(odd):
    design, plugins = {"hand": [0, 1], "count": [50, 50]}, [odd.folder / "coins.py"]
    options = {"replicates": 4, "plugins": plugins, "progress": False}
    study = deciban.recover(pl.DataFrame(design), "coin", "biased", {"heads": 0.3}, **options)
    assert any(ax.has_data() for ax in deciban.plot(study).figure.axes)
    with pytest.raises(InputError, match="plot needs"):
        deciban.plot(study.parameters)
