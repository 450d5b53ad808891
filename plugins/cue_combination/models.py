"""How two cues make one judgment."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from deciban import Array, ChoiceModel, MixtureWeight, Positive, Probability, Quantity, Real, Values
from deciban.core.maths.normal import normal_split
from deciban.plugins.cue_combination.quadrature import DifferenceSum

Named = Mapping[str, ArrayLike]
LEVELS = ("noise_a", "noise_b")
SENSES = {
    "sigma_a": Positive(0.1, 10, by="noise_a"),
    "sigma_b": Positive(0.1, 10, by="noise_b"),
    "bias": Real(-1, 1),
    "lapse": MixtureWeight(0.5),
}
LAMING = "Laming (2010), Entropy 12, 720, section 4.2"
BLUR = 0.05  # the log ratio of two SDs within which it is unclear which cue is the better
SHARP_LEVELS = 4  # of each cue, which get a start of their own


def optimal_weight(p: Values) -> Array:
    """Cue a's share of the total precision."""
    weight: Array = 1 / (1 + (p.sigma_a / p.sigma_b) ** 2)
    return weight


def _unless_alone(share: Array | float, x: Values) -> Array:
    return np.where(x.has_a == x.has_b, share, x.has_a)


def _averaged(weight: Array | float, p: Values, x: Values) -> Array:
    """The two responses' probabilities, if the measurements are averaged with this weight on a."""
    a = _unless_alone(weight, x)
    sd = np.sqrt((a * p.sigma_a) ** 2 + ((1 - a) * p.sigma_b) ** 2)
    return normal_split((a * x.cue_a + (1 - a) * x.cue_b - p.bias) / sd)


def _either(chance_of_a: Array, p: Values, x: Values) -> Array:
    """The same, if each trial is decided by one cue."""
    mixed: Array = chance_of_a * _averaged(1.0, p, x) + (1 - chance_of_a) * _averaged(0.0, p, x)
    return mixed


def _reach(x: Values) -> Array:
    """The root mean square of the cues' values."""
    total = ((x.cue_a**2 + x.cue_b**2) * x.count).sum(axis=-1, keepdims=True)
    reach = np.sqrt(total / ((x.has_a + x.has_b) * x.count).sum(axis=-1, keepdims=True))
    return np.where(reach > 0, reach, 1)


def _first_levels(cue: str, x: Values) -> Iterator[Array]:
    """The rows of each of a cue's first few levels of noise."""
    level = x[f"noise_{cue}"] if f"noise_{cue}" in x else np.zeros_like(x.count)
    for _ in range(SHARP_LEVELS if f"noise_{cue}" in x else 1):
        lowest = level == level.min(axis=-1, keepdims=True)
        yield lowest
        level = np.where(lowest, np.inf, level)


class Combiner(ChoiceModel):
    """Each cue is measured with normal noise. On a share ``lapse`` of trials a coin decides."""

    task = "cue-combination"
    parameters = SENSES
    first_sds: Sequence[tuple[float, float]] = ((0.3, 0.6), (0.6, 0.3))
    """Starting values of the two SDs, as multiples of the cues' typical size."""

    @abstractmethod
    def attended(self, p: Values, x: Values) -> Array:
        """The probabilities of the responses 0 and 1, without lapses."""

    def probabilities(self, p: Values, x: Values) -> Array:
        chances: Array = p.lapse / 2 + (1 - p.lapse) * self.attended(p, x)
        return chances

    def declines(self, x: Values) -> Named:
        return {"needs trials with both cues": (x.has_a != x.has_b).all(axis=-1, keepdims=True)}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        reach = _reach(x)
        spreads = dict.fromkeys(("sigma_a", "sigma_b"), (reach / 10, 2 * reach))
        return {**spreads, "bias": (-reach / 2, reach / 2), "conflict_sd": (reach / 4, 4 * reach)}

    def guess(self, x: Values) -> Sequence[Named]:
        reach = _reach(x)
        rough: dict[str, ArrayLike] = {"bias": 0.0, "lapse": 0.03, "weight": 0.5, "p_common": 0.5}
        rest = {k: v for k, v in (rough | {"conflict_sd": reach}).items() if k in self.parameters}
        return [{**rest, "sigma_a": a * reach, "sigma_b": b * reach} for a, b in self.first_sds]


class Optimal(Combiner):
    """Weights each cue by its precision, so that the precisions add."""

    name = "optimal"
    citation = f"Ernst & Banks (2002); {LAMING}"

    def attended(self, p: Values, x: Values) -> Array:
        return _averaged(optimal_weight(p), p, x)

    def quantities(self, p: Values, x: Values) -> Mapping[str, Quantity]:
        weight = optimal_weight(p)
        return {"weight": Quantity(weight), "sigma_both": Quantity(p.sigma_a * np.sqrt(weight))}


class FreeWeights(Combiner):
    """Averages the cues, with any `weight` on cue a at each level of reliability."""

    name = "free-weights"
    citation = "Landy, Maloney, Johnston & Young (1995)"
    parameters = {"weight": Probability(by=LEVELS), **SENSES}
    nests = {"optimal": lambda p, x: {"weight": optimal_weight(p)}}

    def attended(self, p: Values, x: Values) -> Array:
        return _averaged(p.weight, p, x)

    def guess(self, x: Values) -> Sequence[Named]:
        # A cue that is seldom misjudged has a second maximum, where lapses explain its errors.
        usual = super().guess(x)
        sharp = []
        for cue in "ab":
            for lowest in _first_levels(cue, x):
                sds = dict.fromkeys(("sigma_a", "sigma_b"), 0.3 * _reach(x))
                sds[f"sigma_{cue}"] = np.where(lowest, 0.03, 0.3) * _reach(x)
                sharp.append({**usual[0], **sds})
        return [*usual, *sharp]

    def quantities(self, p: Values, x: Values) -> Mapping[str, Quantity]:
        best = optimal_weight(p)
        variance = (p.weight * p.sigma_a) ** 2 + ((1 - p.weight) * p.sigma_b) ** 2
        return {
            "optimal_weight": Quantity(best),
            "sigma_both": Quantity(np.sqrt(variance)),
            "efficiency": Quantity(best * p.sigma_a**2 / variance),
        }


class BestCue(Combiner):
    """Uses only the more precise cue."""

    name = "best-cue"
    citation = "the rival of Ernst & Banks (2002)"
    # Each way of ranking the cues, level by level, has its own maximum, and so may a near tie.
    starts = 8
    first_sds = (*Combiner.first_sds, (0.3, 0.3), (0.3, 0.33), (0.33, 0.3))

    def attended(self, p: Values, x: Values) -> Array:
        # A sharp choice would make the likelihood jump where the SDs cross, and have no maximum.
        return _either(ndtr(np.log(p.sigma_b / p.sigma_a) / BLUR), p, x)


class CueSwitching(Combiner):
    """Uses one cue on each trial, with a probability that is its share of the precision."""

    name = "cue-switching"
    citation = "Nardini, Jones, Bedford & Braddick (2008)"

    def attended(self, p: Values, x: Values) -> Array:
        return _either(optimal_weight(p), p, x)


def _clearest_b(x: Values) -> Array:
    """The rows of the level of cue b whose sign the responses follow most often."""
    levels = np.stack(list(_first_levels("b", x)))
    telling = levels * x.has_b * np.sign(x.cue_b)
    followed = (telling * (x.counts[1] - x.counts[0])).sum(axis=-1, keepdims=True)
    trials = (np.abs(telling) * x.count).sum(axis=-1, keepdims=True)
    best = (followed / (trials + 1)).argmax(axis=0, keepdims=True)
    rows: Array = np.take_along_axis(levels, best, 0)[0]
    return rows


def _select_paired_rows(p: Values, x: Values) -> tuple[Array, Values, Values]:
    """Return the indices of the rows with both cues in any unit, and ``p`` and ``x`` in those."""
    rows = np.flatnonzero((x.has_a == x.has_b).any(axis=(0, 1)))

    def select_rows(values: Array) -> Array:
        return values[..., rows] if values.shape[-1] > 1 else values

    return rows, p.view(select_rows), x.view(select_rows)


def _merge_rows(alone: Array, both: Array, rows: Array, x: Values) -> Array:
    """Return ``both``, which covers only ``rows``, where both cues are present; else ``alone``."""
    merged = np.zeros((*both.shape[:-1], x.has_a.shape[-1]))
    merged[..., rows] = both
    return np.where(x.has_a == x.has_b, merged, alone)


def _make_difference_sum(p: Values, x: Values) -> DifferenceSum:
    # The fused estimate is independent of the measurements' difference, so only that is summed.
    weight, noise = optimal_weight(p), p.sigma_a**2 + p.sigma_b**2
    real = 1 / (1 + noise / p.conflict_sd**2)  # of the difference, given two sources
    return DifferenceSum(
        fused=(weight * x.cue_a + (1 - weight) * x.cue_b - p.bias) / (p.sigma_a * np.sqrt(weight)),
        pull=real * p.sigma_a / p.sigma_b,
        conflict=(x.cue_a - x.cue_b) / np.sqrt(noise),
        real=real,
        log_factor=np.log1p(p.conflict_sd**2 / noise) / 2,
        p_common=p.p_common,
    )


def _differentiate_paired(p: Values, x: Values) -> tuple[Array, dict[str, Array]]:
    """Return the probabilities given both cues, and the second's derivative by each parameter."""
    terms, weight = _make_difference_sum(p, x), optimal_weight(p)
    chances, by = terms.differentiate()
    fused_sd, by_log_pull = p.sigma_a * np.sqrt(weight), by["pull"] * terms.pull
    by_log_fused_sd = -by["fused"] * terms.fused
    # By ln(conflict_sd/√noise), by ln √noise, and by ln(sigma_a/sigma_b).
    by_log_spread = terms.real * by["log_factor"] + 2 * (1 - terms.real) * (
        terms.real * by["real"] + by_log_pull
    )
    by_log_noise = -by_log_spread - by["conflict"] * terms.conflict
    by_weight = by["fused"] * (x.cue_a - x.cue_b) / fused_sd
    by_log_ratio = by_log_pull - 2 * weight * (1 - weight) * by_weight
    return chances, {
        "p_common": by["p_common"],
        "conflict_sd": by_log_spread / p.conflict_sd,
        "sigma_a": (weight * by_log_fused_sd + (1 - weight) * by_log_noise + by_log_ratio)
        / p.sigma_a,
        "sigma_b": ((1 - weight) * by_log_fused_sd + weight * by_log_noise - by_log_ratio)
        / p.sigma_b,
        "bias": -by["fused"] / fused_sd,
    }


class CausalInference(Combiner):
    """Estimates cue a's source, and uses cue b as far as both probably have the same one."""

    name = "causal-inference"
    citation = "after Körding et al. (2007), and Roach, Heron & McGraw (2006)"
    parameters = {"p_common": Probability(), "conflict_sd": Positive(0.1, 10), **SENSES}
    nests = {"optimal": lambda p, x: {"p_common": 1.0, "conflict_sd": _reach(x)}}
    starts = 2

    def declines(self, x: Values) -> Named:
        agreed = (x.has_a * x.has_b * (x.cue_a - x.cue_b) == 0).all(axis=-1, keepdims=True)
        return {"needs trials on which the cues conflict": agreed}

    def guess(self, x: Values) -> Sequence[Named]:
        # Other maxima: only a gross conflict is believed, or b is sharp and lapses are many.
        usual, reach = super().guess(x), _reach(x)
        wary = {**usual[1], "p_common": 0.9, "conflict_sd": 100 * reach}
        sds = {"sigma_a": 0.45 * reach, "sigma_b": np.where(_clearest_b(x), 0.025, 0.7) * reach}
        return [*usual, wary, {**usual[1], **sds, "p_common": 0.95, "lapse": 0.15}]

    def attended(self, p: Values, x: Values) -> Array:
        rows, *paired = _select_paired_rows(p, x)  # The sum is slow, so other rows skip it.
        both = _make_difference_sum(*paired).compute_probabilities()
        return _merge_rows(_averaged(1.0, p, x), both, rows, x)

    def derivatives(self, p: Values, x: Values) -> tuple[Array, Named]:
        rows, *paired = _select_paired_rows(p, x)
        both, by_paired = _differentiate_paired(*paired)
        attended = _merge_rows(_averaged(1.0, p, x), both, rows, x)
        sd = np.where(x.has_a > 0, p.sigma_a, p.sigma_b)
        z = (np.where(x.has_a > 0, x.cue_a, x.cue_b) - p.bias) / sd
        by_bias = -np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * sd)
        by_alone = {
            "bias": by_bias,
            "sigma_a": x.has_a * z * by_bias,
            "sigma_b": x.has_b * z * by_bias,
        }
        by = {"lapse": 0.5 - attended}
        for name, derivative in by_paired.items():
            by_yes = (1 - p.lapse) * _merge_rows(
                by_alone.get(name, np.zeros(())), derivative, rows, x
            )
            by[name] = np.stack([-by_yes, by_yes])
        return p.lapse / 2 + (1 - p.lapse) * attended, by
