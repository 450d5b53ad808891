"""Call a model, and bring what it returns into one shape."""

from typing import Any

import numpy as np

from deciban.core.arrays import Array, Values
from deciban.core.engine.scan import with_states
from deciban.core.errors import ModelError
from deciban.core.model import ChoiceModel, DensityModel, LogChoiceModel, Model


def stack_outcomes(result: Any) -> Array:
    """(outcomes, P, members, rows), any of which may have length 1."""
    if isinstance(result, list | tuple):
        parts = [np.asarray(part, np.float64) for part in result]
        stacked = np.empty((len(parts), *np.broadcast_shapes((1, 1, 1), *(a.shape for a in parts))))
        for index, part in enumerate(parts):
            stacked[index] = part
        return stacked
    array = np.asarray(result, np.float64)
    return array.reshape((1,) * (4 - array.ndim) + array.shape)


def predict(model: Model, p: Values, x: Values) -> Array:
    """Outcome probabilities, or the log density as a single outcome."""
    x = with_states(model, p, x)
    if isinstance(model, DensityModel):
        return stack_outcomes(model.log_density(p, x))
    if not isinstance(model, ChoiceModel):
        raise ModelError(f"{model.name} must subclass BinaryModel, ChoiceModel or DensityModel")
    return stack_outcomes(model.probabilities(p, x))


def predict_logs(model: Model, p: Values, x: Values) -> Array:
    """The logarithms of the outcome probabilities, or the log density as a single outcome."""
    if isinstance(model, LogChoiceModel):
        return stack_outcomes(model.log_probabilities(p, with_states(model, p, x)))
    predicted = predict(model, p, x)
    return predicted if isinstance(model, DensityModel) else np.log(predicted)
