"""The arrays that models compute with.

Every parameter and column has three axes, (trial values of the parameters, units, rows), any of
which may have length 1, so all of them broadcast. A vector has its elements on an extra first axis.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Values:
    """Named arrays, read as attributes: ``p.drift``, ``x.rt``, ``"prior" in x``."""

    def __init__(
        self, arrays: "Mapping[str, Array] | Values", view: Callable[[Array], Array] | None = None
    ) -> None:
        """``view`` is applied to each array when it is first read, so unread ones cost nothing."""
        self._arrays = arrays
        self._view = view
        self._seen: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._seen:
            array = self._arrays[name]
            self._seen[name] = array if self._view is None else self._view(array)
        return self._seen[name]

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._seen and name not in self._arrays:
            raise AttributeError(f"there is no '{name}' among: {', '.join(self)}")
        array = self.__dict__[name] = self[name]
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._seen or name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._arrays, *self._seen]))

    def view(self, change: Callable[[Array], Array]) -> "Values":
        """These arrays, each changed when it is first read."""
        return Values(self, change)

    def replace(self, **arrays: Any) -> "Values":
        """A copy with some arrays changed or added."""
        copy = Values(self._arrays, self._view)
        copy._seen = {**self._seen, **arrays}
        return copy
