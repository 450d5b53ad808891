"""An archive of each unit's highest distinct local maxima."""

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.climbing import Summit

CAPACITY = 4  # maxima per unit
MAX_GAIN = 5e-3  # a member with more left to gain is not at a maximum
# Two members share a maximum if they are this close in position, or in log-likelihood.
POSITION_TOLERANCE, LOGLIK_TOLERANCE = 0.05, 0.01
MAX_DEFICIT = 6  # a maximum further below the highest is of no use as a start


class LocalMaxima:
    """``z`` is (units, CAPACITY, size) and ``loglik`` (units, CAPACITY), descending to −inf."""

    def __init__(self, unit_count: int, size: int) -> None:
        self.z = np.zeros((unit_count, CAPACITY, size))
        self.loglik = np.full((unit_count, CAPACITY), -np.inf)

    def add_members(self, units: Array, ended: Summit) -> None:
        """Merge in ``ended``, which has equally many members for each of ``units``."""
        added = np.where(ended.gain < MAX_GAIN, ended.loglik, -np.inf).reshape(len(units), -1)
        loglik = np.concatenate([self.loglik[units], added], axis=1)
        z = np.concatenate([self.z[units], ended.z.reshape(*added.shape, -1)], axis=1)
        for rank in range(CAPACITY):
            highest = np.arange(len(units)), loglik.argmax(axis=1)
            self.z[units, rank], self.loglik[units, rank] = z[highest], loglik[highest]
            is_near = np.abs(z - z[highest][:, np.newaxis]).max(axis=2) < POSITION_TOLERANCE
            loglik[is_near | (loglik > loglik[highest][:, np.newaxis] - LOGLIK_TOLERANCE)] = -np.inf

    def get_competitive(self, units: Array, rank: int) -> tuple[Array, Summit]:
        """Return those of ``units`` whose maximum of this ``rank`` is near the highest, and it."""
        units = units[self.loglik[units, rank] > self.loglik[units, 0] - MAX_DEFICIT]
        zeros = np.zeros(len(units), np.int64)
        return units, Summit(self.z[units, rank], self.loglik[units, rank], zeros * 0.0, zeros)
