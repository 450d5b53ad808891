"""What the Gaussian observers share. Each says only where its criterion goes."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import ndtri

from deciban import Array, Bounded, Fixed, LogChoiceModel, Parameter, Quantity, Values
from deciban.core.maths.discrimination import make_discrimination_error
from deciban.core.maths.normal import log_normal_split, normal_split
from deciban.core.maths.units import total

from .criteria import Sensations, get_discrimination
from .origin import suggests_fixed_noise
from .task import BLOCK, payoffs

Named = Mapping[str, ArrayLike]
Quantities = dict[str, ArrayLike | Quantity]
NEARLY_IDEAL = 1 - 1e-9


def yes_rate(x: Values, rows: Array) -> Array:
    """The share of yes among these rows, kept off 0 and 1. For starting values only."""
    return np.asarray((total(x.counts[1] * rows) + 0.5) / (total(x.count * rows) + 1))


def typical_strength(x: Values) -> Array:
    if "strength" not in x:
        return np.ones((1, 1, 1))
    mean = total(x.count * (x.mixed_strengths * x.mixed_shares).sum(axis=0)) / total(x.count)
    return np.where(mean > 0, mean, 1)


def chance_error(x: Values) -> Array:
    """The standard error of d for an observer who guesses, on this design."""
    centred = x.mean_per_d - total(x.count * x.mean_per_d) / total(x.count)
    return np.asarray(np.sqrt(np.pi / 2 / total(x.count * centred**2)))


def by_block(value: Array, denominator: Array | None = None, why_missing: str = "") -> Quantity:
    return Quantity(value, (*BLOCK, "ideal_dprime"), denominator, why_missing=why_missing)


class GaussianObserver(LogChoiceModel):
    """Says yes when a normal sensation exceeds a criterion."""

    task = "detection"
    criterion_parameter: str | None = None
    """The parameter that offsets the criterion from the origin. A decision rule has none."""

    @abstractmethod
    def criterion(self, p: Values, x: Values) -> Array:
        """In SDs from the midpoint of the means, or from noise's where only the signal's varies."""

    def sensitivity(self, p: Values, x: Values) -> Array:
        return p.d

    def sensations(self, p: Values, x: Values) -> Sensations:
        return Sensations(np.abs(self.sensitivity(p, x)), x)

    def probabilities(self, p: Values, x: Values) -> Array:
        return normal_split(self.get_yes_deviate(p, x))

    def log_probabilities(self, p: Values, x: Values) -> Array:
        return log_normal_split(self.get_yes_deviate(p, x))

    def get_yes_deviate(self, p: Values, x: Values) -> Array:
        """z, where P(yes) = Φ(z)."""
        d, criterion = self.sensitivity(p, x), self.criterion(p, x)
        if "evidence" not in x:
            return np.asarray(d * x.mean_per_d - criterion)
        # A linear observer's sensation correlates with the ideal's by the ratio of their d′.
        correlation = np.clip(d / x.ideal_dprime, -NEARLY_IDEAL, NEARLY_IDEAL)
        return np.asarray((correlation * x.evidence - criterion) / np.sqrt(1 - correlation**2))

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        if "evidence" in columns and "d" in self.parameters:
            return {**self.parameters, "d": Bounded(-1, 1)}  # `limits` scales it to the ideal's
        return self.parameters

    def check_varied(self, varied: Mapping[str, Collection[str]], table: pl.DataFrame) -> None:
        is_stated = "discrimination" in table or "evidence" in table
        if is_stated or not self.criterion_parameter or not varied.get("d"):
            return
        if suggests_fixed_noise(table, varied["d"], varied.get(self.criterion_parameter, ())):
            raise make_discrimination_error(self.name, varied["d"])

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        d = self.parameters.get("d")
        if not isinstance(d, Parameter):
            return {}
        if "evidence" in x:
            most = NEARLY_IDEAL * x.ideal_dprime
            return {"d": (most * (1e-6 if d.logarithmic else -1), most)}
        return {"d": (d.low / typical_strength(x), d.high / typical_strength(x))}

    def guess(self, x: Values) -> Named | Sequence[Named]:
        return self.rough(x)

    def rough(self, x: Values) -> dict[str, Array]:
        """``d`` and ``criterion`` from the pooled hit and false-alarm rates."""
        hit, false_alarm = ndtri(yes_rate(x, x.stimulus)), ndtri(yes_rate(x, 1 - x.stimulus))
        d = (hit - false_alarm) / typical_strength(x)
        noise_mean = (false_alarm - hit) * get_discrimination(x) / 2
        kind = self.parameters.get("d")
        if not isinstance(kind, Parameter) or kind.logarithmic:
            d = np.maximum(d, 0.2 / typical_strength(x))
        if "evidence" in x:
            d = np.clip(d, -0.9 * x.ideal_dprime, 0.9 * x.ideal_dprime)
        return {"d": d, "criterion": noise_mean - false_alarm}

    def quantities(self, p: Values, x: Values) -> Quantities:
        d, criterion = self.sensitivity(p, x), self.criterion(p, x)
        sensations = Sensations(d, x)
        derived = {
            "d": by_block(d),
            "criterion": by_block(criterion),
            "beta": by_block(np.exp(sensations.log_ratio(criterion)[0])),
            **self.efficiency(p, x),
        }
        if "prior" in x:
            gains, best = payoffs(x), self.sensations(p, x)
            won = gains.bayes_gain(*sensations.rates(criterion), x.prior)
            most = gains.bayes_gain(*best.rates(best.bayes(gains.log_beta(x.prior))), x.prior)
            blind = gains.blind_gain(x.prior)
            share = np.where(most > 0, won / most, np.nan)
            derived |= {
                "expected_gain": by_block(won),
                "gain_share": by_block(share, most, "even the Bayes rule gains nothing"),
                "gain_efficiency": by_block((won - blind) / (most - blind), most - blind),
            }
        return {name: value for name, value in derived.items() if name not in self.parameters}

    def efficiency(self, p: Values, x: Values) -> Quantities:
        """Withheld where the trials are too few to tell even the ideal observer from chance."""
        if "ideal_dprime" not in x:
            return {}
        ratio = (self.sensitivity(p, x) / x.ideal_dprime) ** 2
        return {"efficiency": Quantity(ratio, ("ideal_dprime",), x.ideal_dprime, chance_error(x))}
