"""Which checks depend on which."""

from collections.abc import Mapping, Sequence

from healthkit._config.plans import Plan


class DependencyGraph:
    def __init__(self, plans: Mapping[str, Plan]):
        self._parents = {
            name: plan.check.depends_on for name, plan in plans.items() if plan.check.depends_on
        }
        self.children: dict[str, list[str]] = {}
        """For each check, those that name it in `depends_on`."""
        for name, parents in self._parents.items():
            for parent in parents:
                self.children.setdefault(parent, []).append(name)

    def dependencies(self, *names: str) -> list[str]:
        """The checks that these depend on, directly or through others."""
        return _reachable(names, self._parents)

    def dependents(self, name: str) -> list[str]:
        """The checks that depend on this one, directly or through others."""
        return _reachable([name], self.children)


def _reachable(starts: Sequence[str], edges: Mapping[str, Sequence[str]]) -> list[str]:
    """Breadth first, each name once, and without the starts."""
    found, seen = list(starts), set(starts)
    for name in found:
        for neighbour in edges.get(name, ()):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found[len(starts) :]
