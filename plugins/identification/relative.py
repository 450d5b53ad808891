"""Identification by comparison with the previous stimulus alone."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, NonNegative, Positive, Values
from deciban.core.maths.categories import normal_categories
from deciban.plugins.identification.ladder import IdentificationModel, rungs, shown


class RelativeJudgment(IdentificationModel):
    """The observer knows only "less, about the same or greater" than the previous stimulus.

    The response is drawn from the stimuli in proportion to how often each would lead to that
    judgment. With nothing to compare with, all responses are equally likely.
    """

    name = "relative-judgment"
    citation = "after Laming (2010), Entropy 12, 720, section 5.4"
    parameters = {"sigma": Positive(0.1, 10), "same_within": NonNegative(10)}
    needs_order = True
    starts = 1

    def probabilities(self, p: Values, x: Values) -> Array:
        criteria = np.stack([-p.same_within, p.same_within])[:, np.newaxis]
        # (judgments, stimuli, ...)
        judged = normal_categories(criteria, x.step_to_rung, p.sigma) * rungs(x)
        this_trial = (judged * shown(x)).sum(axis=1)
        any_trial = judged.sum(axis=1)
        weight = np.where(any_trial > 0, this_trial / any_trial, 0)
        responses: Array = (judged * weight[:, np.newaxis]).sum(axis=0)
        return responses

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        comparable = x.first == 0
        if "stimulus_set" in x:
            comparable &= x.stimulus_set == np.roll(x.stimulus_set, 1, axis=-1)
        step = x.outcomes - np.roll(x.stimulus, 1, axis=-1)
        return {"step_to_rung": np.where(comparable & rungs(x), step, 0)}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        span = np.ptp(x.stimulus, axis=-1, keepdims=True)
        return {"sigma": (span / 50, span / 2), "same_within": (0, span / 2)}

    def rugged(self, fixed: Mapping[str, float]) -> list[str]:
        """There may be a peak for each number of steps that counts as the same."""
        return ["same_within"]

    def guess(self, x: Values) -> list[Mapping[str, ArrayLike]]:
        span = np.ptp(x.stimulus, axis=-1, keepdims=True)
        return [{"sigma": span / 12, "same_within": span / parts} for parts in (6, 16)]
