"""The numbers of `Random.gauss`, an array at a time.

Placing the pods of 5,000 nodes takes about 200 million of them, which is too many to draw one by one.
"""

from random import Random

import numpy as np
from numpy.typing import NDArray


class GaussianNoise:
    """A context manager that continues the sequence of `rng`, and on exit advances `rng` past its draws.

    NumPy's RandomState and Python's Random are the same Mersenne Twister, so they can exchange states.
    """

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._generator = np.random.RandomState()
        self._unused = np.empty(0)

    def __enter__(self) -> None:
        *words, position = self._rng.getstate()[1]
        self._generator.set_state(("MT19937", words, position))

    def __exit__(self, *_: object) -> None:
        words, position = self._generator.get_state()[1:3]
        self._rng.setstate((Random.VERSION, (*words.tolist(), position), None))

    def draw(self, count: int) -> NDArray[np.float64]:
        """Return `count` standard normal numbers. The Box-Muller transform makes them in pairs."""
        pairs = (count - len(self._unused) + 1) // 2
        uniform = self._generator.random_sample((pairs, 2))
        angle = uniform[:, 0] * (2 * np.pi)
        radius = np.sqrt(-2 * np.log(1 - uniform[:, 1]))
        fresh = np.column_stack([np.cos(angle) * radius, np.sin(angle) * radius])
        numbers = np.concatenate([self._unused, fresh.ravel()])
        self._unused = numbers[count:]
        return numbers[:count]
