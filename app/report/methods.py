"""A methods paragraph, which says only what was done to this dataset."""

import json

from deciban.core.settings import Settings
from deciban.core.stats.significance import ALPHA
from deciban.storage import queries
from deciban.stored import Stored
from deciban.tables import counted

LEFT_OUT = {
    "excluded": "removed by a filter",
    "filter_null": "on which a filter was undefined",
    "no_response": "without a response",
    "not_a_trial": "that held no trial",
}
NESTED = {
    "chi2": "the χ² distribution",
    "chi-bar2": "a mixture of χ² distributions where the null lay on a bound",
    "chi2-approximate": "an approximating χ² distribution",
    "bootstrap": "a parametric bootstrap from the fitted null model",
}
NOT_NESTED = {
    "vuong": "Vuong's test with the Schwarz correction",
    "cross-fitting": "a bootstrap from each model in turn",
    "paired-bootstrap": "a paired bootstrap of trials",
}
INTERVALS = {
    "wald": "the observed information",
    "profile": "the profile likelihood",
    "bootstrap": "a bootstrap",
}


def methods(stored: Stored) -> str:
    given = json.loads(stored.about["settings"])
    settings = Settings(**{key: given[key] for key in Settings.model_fields if key in given})
    parts = (_data(stored), _fitting(stored, settings), _ranking(stored, settings), _tests(stored))
    return " ".join(sentence for part in parts for sentence in part)


def _listed(items: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _data(stored: Stored) -> list[str]:
    about = stored.about
    size = f"The data were {counted(about['n_obs'], 'trial')} of the {about['task']} task"
    if about["n_units"] > 1:
        by = _listed(json.loads(about["unit_columns"]) or ["subject"])
        size += f", in {about['n_units']:,} units (by {by}) that were fitted separately"
    counts = json.loads(about["row_counts"])
    dropped = [f"{counted(counts[k], 'row')} {why}" for k, why in LEFT_OUT.items() if counts.get(k)]
    return [f"{size}.", *([f"Left out were {_listed(dropped)}."] if dropped else [])]


def _fitting(stored: Stored, settings: Settings) -> list[str]:
    fits, connection = stored.fits, stored.connection
    models = fits.filter(fits["status"] != "not_applicable")["model"].unique().sort().to_list()
    if not models:
        return ["No model applied to them."]
    releases = [json.loads(found) for found in queries.libraries(connection, stored.name)]
    version = _listed(sorted({release.get("deciban", "") for release in releases}))
    sentences = [
        f"We fitted {_listed(models)} by maximum likelihood, with deciban {version} (seed "
        f"{settings.seed}). Log-likelihoods omit binomial and multinomial coefficients."
    ]
    if starts := fits["n_starts"].drop_nulls().unique().sort().to_list():
        fewest = f"{starts[0]} to " * (len(starts) > 1)
        sentences.append(f"Each fit used {fewest}{counted(starts[-1], 'starting point')}.")
    if unbounded := fits.filter(status="unbounded").height:
        sentences.append(
            f"In {counted(unbounded, 'fit')} the likelihood had no finite maximum, and its "
            "supremum was used."
        )
    kinds = [INTERVALS.get(kind, kind) for kind in queries.interval_kinds(connection, stored.name)]
    return sentences + [f"Intervals (95%) came from {_listed(kinds, 'or')}." for _ in kinds[:1]]


def _ranking(stored: Stored, settings: Settings) -> list[str]:
    ranked = stored.rankings.drop_nulls("rank")
    if ranked.height < 2:
        return []
    n_units, excluded = ranked["n_units"][0], ranked["n_units_excluded"][0]
    summed = f", summed over the {n_units:,} units that all of them fitted" * (n_units > 1)
    sentences = [
        f"Models were ranked by BIC{summed}{f' ({excluded:,} left out)' * (excluded > 0)}."
    ]
    if ranked["protected_exceedance"].is_not_null().any():
        sentences.append(
            "Protected exceedance probabilities came from random-effects model selection, with "
            "−BIC/2 as the log evidence (Stephan et al., 2009; Rigoux et al., 2014)."
        )
    if settings.folds:
        sentences.append(f"Log-likelihoods were also cross-validated in {settings.folds} folds.")
    return sentences


def _tests(stored: Stored) -> list[str]:
    used = queries.test_methods(stored.connection, stored.name)
    compared = {row["method"] for row in used if not row["adequacy"] and not row["whole"]}
    sentences = []
    if nested := [words for method, words in NESTED.items() if method in compared]:
        sentences.append(
            "Nested models were compared by likelihood ratios, referred to "
            f"{_listed(nested, 'or')}."
        )
    if others := [words for method, words in NOT_NESTED.items() if method in compared]:
        sentences.append(f"Models that are not nested were compared by {_listed(others)}.")
    if any(row["whole"] for row in used):
        sentences.append("Tests of the whole group summed the units' statistics.")
    if compared:
        sentences.append("P-values are given raw and with Holm's adjustment.")
    if any(row["adequacy"] for row in used):
        sentences.append(
            "Each model was also tested against the data alone (G² for repeated counts, otherwise "
            f"a test of residuals), and counts as rejected at p ≤ {ALPHA}."
        )
    return sentences
