"""The studies themselves, as the commands and the Python functions both run them."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from deciban.core.errors import InputError
from deciban.core.resizing import MAX_ROWS, resized
from deciban.core.results import conform
from deciban.core.rows import as_labels
from deciban.core.simulation import COPY, Inapplicable, Sampler
from deciban.core.stats import experiments, power, recovery
from deciban.core.stats.experiments import Advance
from deciban.core.trials import Trials
from deciban.core.truth import TrueModel
from deciban.loading.headers import PLACE
from deciban.planning.design import Design
from deciban.planning.options import Recovering, Simulating, Sizing
from deciban.planning.studies import Power, Recovery, Simulation

Parameters = Mapping[str, Any] | None

ORIGIN = "simulated_from"
FEWEST_TRIALS = 8
MOST_TRIALS = 32  # times those of the design, unless --most says otherwise
MOST_SUBJECTS = 128
NEEDED = pl.Schema(
    {
        **dict.fromkeys(("true_model", "rival", "over", "criterion"), pl.String),
        **dict.fromkeys(("margin", "target"), pl.Float64),
        **dict.fromkeys(("needed", "lower", "upper"), pl.Int64),
        "message": pl.String,
    }
)


def simulate(design: Design, parameters: Parameters, options: Simulating) -> Simulation:
    contest = design.contest
    if len(contest.request.source.model) != 1:
        raise InputError(f"name one model to simulate, with --model: {', '.join(contest.models)}")
    (candidate,) = contest.candidates.values()
    true, trials = design.true_model(
        candidate, design.stated(parameters, [candidate])[candidate.name]
    )
    # Beside real observations, a column that is not a role may be derived from them.
    given = {} if design.has_observations else contest.dataset.frame().schema
    keep = [name for name, kind in given.items() if not kind.is_nested() and name not in PLACE]
    sampler = _sampler(true, trials, options.trials, [n for n in keep if n != "count"])
    if options.copies * sampler.n_rows > 10 * MAX_ROWS:
        raise InputError(
            f"that would be {options.copies * sampler.n_rows:,} rows, and the limit is "
            f"{10 * MAX_ROWS:,}. Ask for fewer copies or trials"
        )
    with experiments.blaming(f"simulating {candidate.name}"):
        table = sampler.draw(contest.settings.seed, options.copies)
    by = list(trials.by)
    if options.copies > 1:
        subject = (pl.col(COPY) // len(trials.units) + 1).cast(pl.String)
        if "subject" in table:
            subject = pl.lit(as_labels(table["subject"])) + "-" + subject
        table = table.with_columns(subject=subject)
        by = list(dict.fromkeys(["subject", *by]))
    first = [name for name in ("subject", "session", "trial") if name in table]
    table = table.select(*first, pl.exclude(*first, COPY, ORIGIN))
    table = table.with_columns(*map(_whole, table), pl.lit(candidate.name).alias(ORIGIN))
    frames = {"data": table, "parameters": recovery.true_values(sampler)}
    about = _about(design, parameters, options) | {"model": candidate.name, "by": by}
    return Simulation(f"{design.name}: {candidate.name}", frames, about, design.notes)


def recover(
    design: Design, parameters: Parameters, options: Recovering, advance: Advance
) -> Recovery:
    contest = design.contest
    sources = {c.name: c for c in map(design.candidate, options.true)} or dict(contest.candidates)
    rivals = {**contest.candidates, **sources}
    keep = [column for candidate in rivals.values() for column in candidate.spec.columns]
    stated, samplers = design.stated(parameters, list(sources.values())), []
    refusals: list[Inapplicable] = []
    for name, candidate in sources.items():
        advance(f"Finding the true values of {name}", 0)
        try:
            true, trials = design.true_model(candidate, stated[name], converged_only=True)
            samplers.append(_sampler(true, trials, options.trials, keep))
        except Inapplicable as refusal:
            refusals.append(refusal)
    if refusals and (options.true or not samplers):
        raise refusals[0]
    design.notes.extend(f"Not simulated: {refusal}." for refusal in refusals)
    n = options.replicates
    n_units = n * sum(len(one.trials.units) for one in samplers)
    experiments.refuse_oversize(n_units, n * sum(one.n_rows for one in samplers))

    def run(done: int, sampler: Sampler) -> tuple[pl.DataFrame, pl.DataFrame]:
        def report(text: str, share: float) -> None:
            advance(text, (done + share) / len(samplers))

        return recovery.recover(sampler, list(rivals.values()), n, contest.settings, report)

    estimates, confusion = map(
        pl.concat, zip(*map(run, range(len(samplers)), samplers), strict=True)
    )
    confusion = _without_unfitted(confusion, n_units, design.notes)
    frames = {"parameters": recovery.summarised(estimates), "confusion": confusion}
    about = _about(design, parameters, options)
    return Recovery(design.name, frames | {"estimates": estimates}, about, design.notes)


def _without_unfitted(confusion: pl.DataFrame, n_units: int, notes: list[str]) -> pl.DataFrame:
    """A rival that fitted nothing gets a note, in place of a column of zeros."""
    failures = confusion.group_by("model", maintain_order=True).agg(
        pl.col("n_failed").sum(), pl.col("message").drop_nulls().first()
    )
    for model, n, reason in failures.filter(pl.col("n_failed") > 0).rows():
        notes.append(f"{model} has no fit in {n:,} of {n_units:,} simulated units ({reason}).")
    is_true = pl.col("model").is_in(pl.col("true_model").implode())
    return confusion.filter(is_true | (pl.col("n_failed").sum().over("model") < n_units))


def size_study(design: Design, parameters: Parameters, options: Sizing, advance: Advance) -> Power:
    contest, over = design.contest, options.over
    if len(contest.request.source.model) != 2 or len(contest.candidates) != 2:
        raise InputError("name two different models: the true one, and then its rival")
    if options.trials and over == "trials":
        raise InputError("--trials fixes the trials, so it needs --over subjects. Or give --sizes")
    if options.margin and options.criterion == "test":
        raise InputError("--margin applies to bic and aic. Leave it out")
    candidate, rival = contest.candidates.values()
    true, trials = design.true_model(
        candidate, design.stated(parameters, [candidate])[candidate.name]
    )
    if options.trials:
        trials = resized(trials, options.trials, candidate)
    # One trial run shows a rival that can never be fitted, before any search.
    sampler = _sampler(true, trials, None, rival.spec.columns)
    for batch in experiments.batches(sampler, [rival], len(trials.units), contest.settings):
        fits = batch.fitted[rival.name].fits
        if (fits["status"] == "not_applicable").all():
            raise InputError(f"{rival.name} does not apply to this design: it {fits['message'][0]}")

    n_units, n_trials = len(trials.units), round(trials.n_obs.mean())
    usual = MOST_TRIALS * n_trials if over == "trials" else max(MOST_SUBJECTS, n_units)
    most = max(options.sizes, default=options.most or usual)
    if options.sizes or options.most:
        units = options.replicates * (n_units if over == "trials" else most)
        sized = _sampler(true, trials, most, ()) if over == "trials" else sampler
        experiments.refuse_oversize(units, units / n_units * sized.n_rows)
    matchup = power.Matchup(
        *(trials, true, rival, over, options.criterion, options.margin, options.replicates),
        contest.settings,
        advance,
    )
    least = min(most, FEWEST_TRIALS if over == "trials" else 1)
    curve, needed = power.power(matchup, options.probability, options.sizes, least, most)
    pair = {"true_model": candidate.name, "rival": rival.name, "over": over}
    needed |= {"criterion": options.criterion, "margin": options.margin}
    frames = {
        "curve": curve.select(*(pl.lit(v).alias(k) for k, v in pair.items()), pl.all()),
        "needed": conform({**pair, "target": options.probability, **needed}, NEEDED),
    }
    name = f"{design.name}: {candidate.name} against {rival.name}, over {over}"
    about = _about(design, parameters, options) | {"n_units": n_units, "n_trials": n_trials}
    return Power(name, frames, about, design.notes)


def _sampler(true: TrueModel, trials: Trials, n_trials: int | None, keep: Sequence[str]) -> Sampler:
    with experiments.blaming(true.candidate.name):
        return true.sampler(resized(trials, n_trials, true.candidate) if n_trials else trials, keep)


def _whole(column: pl.Series) -> pl.Series:
    """Responses and counts read 1, not 1.0."""
    is_whole = column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if is_whole else column


def _about(
    design: Design, parameters: Parameters, options: Simulating | Recovering | Sizing
) -> dict[str, Any]:
    contest = design.contest
    return {
        "design": design.name,
        "task": contest.dataset.task,
        "models": list(contest.candidates),
        "parameters": {str(key): str(value) for key, value in (parameters or {}).items()},
        **contest.settings.model_dump(
            mode="json", include={"seed", "effort", "bootstrap", "intervals"}
        ),
        **options.model_dump(mode="json"),
    }
