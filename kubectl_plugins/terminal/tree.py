"""Folds the tree below a resource, so that one with hundreds of children fits on a screen."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.model.finding import WORST_FIRST, Ref, State, worst
from kubectl_plugins.model.report import EXISTS, Component
from kubectl_plugins.model.wording import counted, listed, plural

_MOST_SHOWN = 3  # of the troubled siblings of one kind
_MOST_BRANCHES = 3  # of the healthy kinds that get a line of their own

Branch = Sequence[Component]  # a component, and all that hangs under it


def folded_tree(components: Sequence[Component]) -> list[Component]:
    folded: list[Component] = []
    for is_owned, run in itertools.groupby(components, lambda component: component.is_owned):
        part = list(run)
        folded += _fold(part) if is_owned else part
    return folded


def _fold(components: Sequence[Component]) -> Iterator[Component]:
    """They start with one of the topmost."""
    if not components:
        return
    starts = [index for index, component in enumerate(components) if component.depth <= components[0].depth]
    branches = [components[start:end] for start, end in itertools.pairwise([*starts, len(components)])]
    troubled: dict[str, list[Branch]] = defaultdict(list)
    healthy: dict[str, list[Component]] = defaultdict(list)
    for branch in sorted(branches, key=lambda branch: WORST_FIRST.index(worst(*(part.state for part in branch)))):
        if all(part.state is State.READY for part in branch):
            healthy[branch[0].object.kind].append(branch[0])
        else:
            troubled[branch[0].object.kind].append(branch)
    for kind, alike in troubled.items():
        most = 1 if any(len(branch) > 1 for branch in alike) and len(alike) > _MOST_SHOWN else _MOST_SHOWN
        for head, *below in alike[:most]:
            yield head
            yield from _fold(below)
        if rest := alike[most:]:
            yield replace(rest[0][0], object=Ref(f"{len(rest)} more {plural(kind)}", ""), message="not ready either")
    yield from _healthy_lines(healthy)


def _healthy_lines(by_kind: dict[str, list[Component]]) -> Iterator[Component]:
    """Those that have a state come first. What only exists shares one line."""
    telling = [kind for kind, alike in by_kind.items() if alike[0].message != EXISTS][:_MOST_BRANCHES]
    for kind in telling:
        first, *rest = by_kind[kind]
        yield replace(first, object=Ref(counted(len(rest) + 1, kind), ""), message="ready") if rest else first
    others = Counter({kind: len(alike) for kind, alike in by_kind.items() if kind not in telling})
    if others.total() == 1:
        yield by_kind[next(iter(others))][0]
    elif others:
        names = listed((counted(count, kind) for kind, count in others.most_common()), 4)
        yield replace(by_kind[next(iter(others))][0], object=Ref(counted(others.total(), "other"), ""), message=names)
