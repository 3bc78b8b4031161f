"""Match the names a caller uses to a table's columns."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from service.errors import InvalidInput, quoted

_SPACING = re.compile(r"[\s_]+")


def loose(name: str) -> str:
    """A name without its letter case and spacing."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)

    @cached_property
    def _loose(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self._exact:
            groups[loose(name)].append(name)
        return groups

    def find(self, name: str) -> str | None:
        """The name itself, or the only one that differs from it by case or spacing."""
        if name in self._exact:
            return name
        fits = self._loose.get(loose(name), [])
        return fits[0] if len(fits) == 1 else None

    def require(self, name: str, field: str) -> str:
        found = self.find(name)
        if found is None:
            raise InvalidInput(f"`{field}` names {quoted(name)}, which is not in the table. {self.hint(name)}")
        return found

    def hint(self, name: str) -> str:
        nearest = difflib.get_close_matches(loose(name)[:200], self._loose, n=1, cutoff=0.5)
        if nearest:
            return f"Did you mean {' or '.join(map(quoted, self._loose[nearest[0]]))}?"
        shown = list(self._exact)[:12]
        return f"It has {', '.join(map(quoted, shown))}{', ...' if len(self._exact) > len(shown) else ''}."
