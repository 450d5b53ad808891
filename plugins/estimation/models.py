"""How an estimate combines a noisy measurement with the prior."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, NonNegative, Positive, Quantity, Real, Scale, Values
from deciban.core.maths.scatter import (
    LAPSE,
    Logarithmic,
    ScatterModel,
    is_constant,
    robust_sd,
    trial_mean,
)

Named = Mapping[str, ArrayLike]
Limits = Mapping[str, tuple[ArrayLike, ArrayLike]]
REVIEW = "Maloney & Zhang (2010), Vision Research 50, 2362, section"
WIDE_PRIOR = 100  # times the true one's SD
NOISE = {
    "sensory_sd": Positive(0.1, 10, by="noise_level"),
    "motor_variance": NonNegative(10),
    "lapse": LAPSE,
}


class Estimator(ScatterModel):
    task, observed = "estimation", "response"


class IgnoresPrior(Estimator):
    """Reports its measurement. `sigma` holds sensory and motor noise together."""

    name = "ignores-prior"
    citation = f"{REVIEW} 3.2"
    parameters = {"sigma": Scale(1e-3, 10, by="noise_level"), "lapse": LAPSE}

    def normal(self, p: Values, x: Values) -> tuple[Array, Array]:
        return x.stimulus, p.sigma

    def limits(self, x: Values) -> Limits:
        span = x.lapse_high - x.lapse_low
        return {"sigma": (1e-4 * span, span)}

    def guess(self, x: Values) -> Named:
        return {"sigma": robust_sd(x.response - x.stimulus, x), "lapse": 0.01}


class Bayes(Estimator):
    """Reports the posterior mean, for a normal prior with the true mean and SD."""

    name = "bayes"
    citation = f"Körding & Wolpert (2004); {REVIEW} 3.2"
    parameters = NOISE

    def world(self, x: Values) -> tuple[Array, Array, Array]:
        """The stimulus, and the prior's true mean and SD, on the model's scale."""
        return x.stimulus, x.prior_mean, x.prior_sd

    def precompute(self, x: Values) -> Named:
        return dict(zip(("true_value", "true_mean", "true_sd"), self.world(x), strict=True))

    def beliefs(self, p: Values, x: Values) -> tuple[Array, Array, Array]:
        """The prior mean, prior SD and sensory SD that the observer assumes."""
        return x.true_mean, x.true_sd, p.sensory_sd

    def weight(self, p: Values, x: Values) -> Array:
        """The measurement's share of the estimate."""
        _, prior_sd, sensory_sd = self.beliefs(p, x)
        weight: Array = 1 / (1 + (sensory_sd / prior_sd) ** 2)
        return weight

    def variance(self, weight: Array, p: Values) -> Array:
        """Of the estimate, before motor noise."""
        return np.asarray((weight * p.sensory_sd) ** 2)

    def normal(self, p: Values, x: Values) -> tuple[Array, Array]:
        centre, weight = self.beliefs(p, x)[0], self.weight(p, x)
        sd = np.sqrt(self.variance(weight, p) + p.motor_variance)
        return centre + weight * (x.true_value - centre), sd

    def declines(self, x: Values) -> Named:
        fixed = (x.prior_sd == 0).any(axis=-1, keepdims=True)
        return {"needs stimuli that vary within each context": fixed, **super().declines(x)}

    def _regression(self, x: Values) -> tuple[Array, Array]:
        """The responses' slope on the stimulus, kept within (0, 1), and their SD about it."""
        shown = x.true_value - x.true_mean
        said = self.to_scale(x.response, x)[0] - x.true_mean
        slope = np.nan_to_num(trial_mean(shown * said, x) / trial_mean(shown**2, x), nan=0.5)
        slope = slope.clip(0.05, 0.95)
        return slope, robust_sd(said - slope * shown, x)

    def limits(self, x: Values) -> Limits:
        return {
            "sensory_sd": (x.true_sd / 8, 3 * x.true_sd),
            "motor_variance": (0, 2 * self._regression(x)[1] ** 2),
            "prior_shift": (-x.true_sd, x.true_sd),
        }

    def guess(self, x: Values) -> Sequence[Named]:
        slope, sd = self._regression(x)
        sensory = trial_mean(x.true_sd, x) * np.sqrt(1 / slope - 1)
        motor = np.maximum(sd**2 - self.variance(slope, Values({"sensory_sd": sensory})), sd**2 / 9)
        rough = {"sensory_sd": sensory, "motor_variance": motor, "lapse": 0.01, "prior_shift": 0.0}
        return [{name: rough.get(name, 1.0) for name in self.parameters}]

    def quantities(self, p: Values, x: Values) -> Mapping[str, Quantity]:
        by = ("context",) if "context" in x else ("prior_sd",)
        return {"prior_weight": Quantity(1 - self.weight(p, x), by=by)}


class OwnBeliefs(Bayes):
    """Its weight is no longer tied to its sensory noise."""

    def guess(self, x: Values) -> Sequence[Named]:
        """An observer who hardly uses the prior has further peaks, where all noise is sensory."""
        (usual,), sd = super().guess(x), self._regression(x)[1]
        # A wide prior that lies far away acts as a constant bias.
        pull = trial_mean((sd / (WIDE_PRIOR * x.true_sd)) ** 2, x)
        far = trial_mean(x.response - x.stimulus, x) / pull
        noisy: dict[str, ArrayLike] = {
            "sensory_sd": sd,
            "motor_variance": 0,
            "likelihood_scale": 0.2,
        }
        others = [{**noisy, "prior_scale": 10}]
        if "prior_shift" in usual:
            others.append({**noisy, "prior_scale": WIDE_PRIOR, "prior_shift": far})
        ridge = is_constant(x.true_sd)  # With one prior width, they are all the same peak.
        return [
            {name: np.where(ridge, v, other.get(name, v)) for name, v in usual.items()}
            for other in (usual, *others)
        ]


class OwnPrior(OwnBeliefs):
    """Bayes with its own prior: shifted by `prior_shift`, and `prior_scale` times as wide."""

    name = "own-prior"
    citation = f"{REVIEW} 4"
    parameters = {"prior_shift": Real(-1, 1), "prior_scale": Positive(0.3, 3), **NOISE}
    nests = {"bayes": lambda p, x: {"prior_shift": 0.0, "prior_scale": 1.0}}

    def beliefs(self, p: Values, x: Values) -> tuple[Array, Array, Array]:
        return x.true_mean + p.prior_shift, p.prior_scale * x.true_sd, p.sensory_sd


class OwnLikelihood(OwnBeliefs):
    """Bayes that takes its sensory SD to be `likelihood_scale` times what it is."""

    name = "own-likelihood"
    citation = f"Körding & Wolpert (2004); {REVIEW}s 3.2 and 4"
    parameters = {"likelihood_scale": Positive(0.3, 3, by="noise_level"), **NOISE}
    nests = {"bayes": lambda p, x: {"likelihood_scale": 1.0}}

    def beliefs(self, p: Values, x: Values) -> tuple[Array, Array, Array]:
        return x.true_mean, x.true_sd, p.likelihood_scale * p.sensory_sd


class PosteriorSampling(Bayes):
    """Reports one draw from the posterior, not its mean."""

    name = "posterior-sampling"
    citation = "Vul, Goodman, Griffiths & Tenenbaum (2014)"

    def variance(self, weight: Array, p: Values) -> Array:
        return np.asarray((weight**2 + weight) * p.sensory_sd**2)


class ScalarBayes(Logarithmic, Bayes):
    """Bayes on a log scale, so that sensory and motor noise grow in proportion to the magnitude."""

    name = "scalar-bayes"
    citation = "after Jazayeri & Shadlen (2010), and Petzschner & Glasauer (2011)"

    def world(self, x: Values) -> tuple[Array, Array, Array]:
        variance = np.log1p((x.prior_sd / x.prior_mean) ** 2)
        return np.log(x.stimulus), np.log(x.prior_mean) - variance / 2, np.sqrt(variance)

    def declines(self, x: Values) -> Named:
        least = np.minimum(np.minimum(x.stimulus, x.prior_mean), x.response)
        signed = (least <= 0).any(axis=-1, keepdims=True)
        return {"needs stimuli and responses above 0": signed, **super().declines(x)}
