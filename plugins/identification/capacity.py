"""The observer as the best channel of a limited capacity."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, Bounded, NonNegative, Values
from deciban.core.maths.information import BIT
from deciban.plugins.identification.ladder import IdentificationModel, information, rungs, shown

MAX_STEPS = 60
SETTLED = 1e-8  # Newton's next step would be the square of this
LEAST_NATS = 1e-12


def least_cost_channel(cost: Array, nats: Array) -> Array:
    """The cheapest channels that transmit ``nats``, with equally frequent inputs and outputs.

    ``cost`` is (channels, n, n), symmetric and 0 on the diagonal. The solution has the form
    exp(a_s + a_r − β·cost), and Newton's method finds a and ln β together.
    """
    size = cost.shape[-1]
    most = np.log(size)
    nats = np.clip(nats, LEAST_NATS, most - LEAST_NATS)
    target = np.log(nats / (most - nats))
    # About a share exp(−nats) of the cells is in use, so β starts at 1/(that quantile of cost).
    rank = np.clip(size**2 * np.exp(-nats), size, size**2 - 1).astype(np.intp)
    quantile = np.sort(cost.reshape(len(cost), -1))[np.arange(len(cost)), rank]
    cost = cost / quantile[:, None, None]
    beta = np.minimum(np.sqrt(2 * nats), 1)
    a = -np.log(np.exp(-beta[:, None, None] * cost).sum(axis=-1)) / 2

    def log_channel(which: Array | slice) -> Array:
        logs: Array = a[which, :, None] + a[which, None] - beta[which, None, None] * cost[which]
        return logs

    live = np.arange(len(cost))
    for _ in range(MAX_STEPS):
        b, channel = beta[live], np.exp(log_channel(live))
        total, spent = channel.sum(axis=-1), channel * cost[live]
        row_cost = spent.sum(axis=-1)
        system = channel + total[:, :, None] * np.eye(size)
        solved = np.linalg.solve(system, np.stack([-total * np.log(total), row_cost], axis=-1))
        to_balance, a_by_beta = solved[..., 0], solved[..., 1]
        # The equivocation once the rows sum to 1, and its derivative by ln β.
        lost = (b[:, None] * row_cost * (1 + 2 * to_balance) - 2 * (a[live] + to_balance)).mean(-1)
        lost = np.clip(lost, LEAST_NATS / 10, most - LEAST_NATS / 10)
        slope = b**2 * (2 * row_cost * a_by_beta - (spent * cost[live]).sum(axis=-1)).mean(axis=-1)
        miss = np.log((most - lost) / lost) - target[live]
        step = np.clip(miss * lost * (most - lost) / (most * slope), -1, 0.7)
        step[np.abs(miss) * np.minimum(lost, most - lost) < 1e-14] = 0  # rounding error
        a[live] += to_balance + a_by_beta * (b * step)[:, None]
        beta[live] *= np.exp(step)
        live = live[np.maximum(np.abs(step), np.abs(to_balance).max(axis=-1)) > SETTLED]
        if not len(live):
            break
    channel = np.exp(log_channel(slice(None)))
    channel[live] = np.nan
    balanced: Array = channel / channel.sum(axis=-1, keepdims=True)
    return balanced


def _channels(ladders: Array, capacity: Array, power: Array) -> Array:
    """(channels, stimuli, responses), for ladders that may be padded."""
    n, longest = ladders.shape
    sizes = np.isfinite(ladders).sum(axis=-1)
    channels = np.tile(np.eye(longest), (n, 1, 1))
    for size in np.unique(sizes[sizes > 1]).tolist():
        alike = sizes == size
        error = np.abs(ladders[alike, :size, None] - ladders[alike, None, :size])
        error /= error.max(axis=(1, 2), keepdims=True)
        cost = np.where(error > 0, error ** power[alike, None, None], 0)
        channels[alike, :size, :size] = least_cost_channel(cost, capacity[alike] * BIT)
    return channels


class CapacityLimited(IdentificationModel):
    """The least-error channel of `capacity` bits that uses every response equally often.

    An error costs its size to the power `error_power`: 0 counts errors, and 2 squares them.
    """

    name = "capacity-limited"
    citation = (
        "after Shannon (1959), IRE National Convention Record 7(4), 142; "
        "Sims (2016), Cognition 152, 181"
    )
    parameters = {"capacity": Bounded(0, 8), "error_power": NonNegative(2)}
    starts = 2

    def probabilities(self, p: Values, x: Values) -> Array:
        # Rows that share their parameters and their ladder share a channel, which is solved once.
        *columns, stimulus = np.broadcast_arrays(
            p.capacity, p.error_power, *x.outcomes, shown(x).argmax(axis=0)
        )
        rows = np.stack(columns, axis=-1).reshape(-1, len(columns))
        as_bytes = rows.view(np.dtype((np.void, rows[0].nbytes)))[:, 0]
        _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
        channels = _channels(rows[first, 2:], rows[first, 0], rows[first, 1])
        responses: Array = channels[which.reshape(stimulus.shape), stimulus]
        return np.moveaxis(responses, -1, 0)

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        return {"capacity": (0, np.log2(rungs(x).sum(axis=0)))}

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        bits, _ = information(x.counts, x)
        least = np.nanmin(bits, axis=-1, keepdims=True)
        return {"capacity": 0.9 * least + 0.01, "error_power": 1.2}
