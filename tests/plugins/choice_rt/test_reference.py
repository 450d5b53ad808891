import json

import polars as pl
import pytest

from tests.plugins.choice_rt.lab import cavanagh, estimates, fit, roitman

NAMES = {"a": "bound", "t0": "t0", "sv": "drift_sd", "sz": "start_range", "st0": "t0_range"}


def assert_reached(fitted, shared, dataset, model):
    reference = pl.read_csv(shared / "reference/diffusion.csv").filter(dataset=dataset, model=model)
    found = dict(fitted.fits.filter(status="converged").select("unit", "loglik").rows())
    expected = {str(subject): value for subject, value in reference["subject", "loglik"].rows()}
    assert found == pytest.approx(expected, abs=0.01)


def test_the_wiener_optima(shared):
    assert_reached(fit(cavanagh(shared), "ddm[drift~stim,lapse=0]"), shared, "cavanagh", "wiener")
    trimmed = roitman(shared).filter(pl.col("rt") > 0.1, pl.col("rt") < 1.65)
    assert_reached(fit(trimmed, "ddm[lapse=0]"), shared, "roitman", "wiener")


def test_the_ratcliff_optima(shared):
    fitted = fit(cavanagh(shared).filter(pl.col("subject") < 3), "ddm-full[drift~stim,lapse=0]")
    assert_reached(fitted, shared, "cavanagh", "ratcliff")


def test_the_ratcliff_likelihood_at_fixed_parameters(shared):
    reference = pl.read_csv(shared / "reference/ratcliff_fixed_parameters.csv")
    assert reference.height == 3
    for subject, text, loglik in reference["subject", "params", "loglik"].rows():
        values = json.loads(text)
        drifts = {stim: values[f"v_{stim}"] for stim in ("LL", "WL", "WW")}
        table = cavanagh(shared).filter(subject=subject)
        table = table.with_columns(strength=pl.col("stim").replace_strict(drifts))
        clauses = ",".join(f"{ours}={values[theirs]}" for theirs, ours in NAMES.items())
        fitted = fit(table, f"ddm-full[drift=1,lapse=0,{clauses}]")
        assert fitted.fits["loglik"][0] == pytest.approx(loglik, abs=0.001)


@pytest.mark.parametrize("model", ["ddm", "ddm-full", "collapsing-bound", "lba", "wald-race"])
def test_no_fit_is_a_spike_on_one_trial(shared, model):
    fitted = fit(cavanagh(shared).filter(subject=0), model)
    assert fitted.fits["status"][0] == "converged"
    assert estimates(fitted)["lapse"] < 0.3
    assert estimates(fitted)["bound"] > 1


@pytest.mark.parametrize(("model", "subject", "t0"), [("ddm", 11, 0), ("sprt", 13, 0.512)])
def test_a_peak_that_every_start_passes_over_is_found(shared, model, subject, t0):
    table = cavanagh(shared).filter(subject=subject)
    free, held = (fit(table, spec).fits["loglik"][0] for spec in (model, f"{model}[t0={t0}]"))
    assert free >= held - 1e-4
