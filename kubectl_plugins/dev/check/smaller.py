"""A case with less in it. Pure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.cases import Case
from kubectl_plugins.dev.check.variants import Path, with_value


def removable(case: Case) -> list[Path]:
    """What a smaller case could do without, the outermost first. The edit itself stays."""

    def paths(value: Any, other: Any, path: Path) -> Iterator[Path]:
        if isinstance(value, dict) and isinstance(other, dict):
            steps: list[Any] = [name for name in value if name in other]
        elif isinstance(value, list) and isinstance(other, list):
            steps = list(range(min(len(value), len(other))))
        else:
            return
        for step in steps:
            if value[step] == other[step]:
                yield (*path, step)
            yield from paths(value[step], other[step], (*path, step))

    spec = case.resource.get("spec")
    return sorted(paths(spec, (case.edited or case.resource).get("spec"), ("spec",)), key=len)


def without(case: Case, paths: list[Path]) -> Case:
    def less(resource: Obj) -> Obj:
        # The later items of a list first, so that the earlier ones keep their places.
        for path in sorted(paths, key=lambda path: [(isinstance(step, int), step) for step in path], reverse=True):
            resource = with_value(resource, path, None)
        return resource

    return replace(case, resource=less(case.resource), edited=case.edited and less(case.edited))


def parts_of_edit(case: Case) -> list[Case]:
    """Where an edit adds or removes a whole object, the same with one field fewer in that object."""
    if not case.edited:
        return []
    before, after = (removable(replace(case, resource=side, edited=None)) for side in (case.resource, case.edited))
    smaller = []
    for path in (path for path in before if path not in after and path[:-1] not in (("spec",), *after)):
        smaller.append(replace(case, resource=with_value(case.resource, path, None)))
    for path in (path for path in after if path not in before and path[:-1] not in (("spec",), *before)):
        smaller.append(replace(case, edited=with_value(case.edited, path, None)))
    return smaller
