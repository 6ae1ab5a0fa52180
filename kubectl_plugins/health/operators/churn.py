"""Objects that are rewritten without end: by a loop of the operator's own, or in a fight. It keeps no values."""

from __future__ import annotations

import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.recording import Sighting
from kubectl_plugins.health.codes import FIELD_FIGHT, HOT_LOOP
from kubectl_plugins.health.operators.copies import Rival, as_fight
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed

Path = tuple[str, ...]
_EXISTENCE: Path = ()
_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "deletionTimestamp")
_FEWEST_WRITES = 4
HEARTBEAT_A_MINUTE = 13.0  # every five seconds
_FIGHT_A_MINUTE = 5.0
_MOST_NAMED = 3


class ObservedWrite(NamedTuple):
    moment: float
    value: bytes  # a digest, since it may be a Secret's
    writer: str


class Churn(NamedTuple):
    object: Ref
    path: Path
    writes: Sequence[ObservedWrite]
    per_minute: float

    @property
    def writers(self) -> list[str]:
        return sorted({write.writer for write in self.writes} - {""})

    @property
    def alternates(self) -> bool:
        return len({write.value for write in self.writes}) <= len(self.writes) / 2


class History:
    """Of the objects that are `owners`, or that one of those owns."""

    def __init__(self, owners: Collection[str]) -> None:
        self._owners = set(owners)
        self._last: dict[Ref, Obj] = {}
        self._writes: dict[tuple[Ref, Path], list[ObservedWrite]] = defaultdict(list)
        self._lock = threading.Lock()

    def add(self, sighting: Sighting) -> None:
        item, ref = sighting.object, Ref.to(sighting.object)
        if item.uid not in self._owners and self._owners.isdisjoint(item.owner_uids):
            return
        with self._lock:
            before, self._last[ref] = self._last.get(ref), item
            if before is None:
                return
            if before.uid != item.uid:
                self._writes[ref, _EXISTENCE].append(
                    ObservedWrite(sighting.moment, item.uid.encode(), _writer(Obj(), item, ()))
                )
            elif not sighting.is_gone:
                for path, value in changed_paths(before, item):
                    digest = hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
                    self._writes[ref, path].append(ObservedWrite(sighting.moment, digest, _writer(before, item, path)))

    def churn(self, start: float, seconds: float) -> list[Churn]:
        """One field for each object, the busiest first. A burst that has ended, or only begun, doesn't count."""
        with self._lock:
            found = [Churn(*key, list(writes), len(writes) * 60 / seconds) for key, writes in self._writes.items()]
        lasting = [
            churn
            for churn in found
            if len(churn.writes) >= _FEWEST_WRITES
            and churn.per_minute > (_FIGHT_A_MINUTE if churn.alternates and churn.writers[1:] else HEARTBEAT_A_MINUTE)
            and {0, 1, 2} <= {int(3 * (write.moment - start) / seconds) for write in churn.writes}
        ]
        # A status follows what is done to the rest of its object.
        lasting.sort(key=lambda churn: (churn.path[:1] == ("status",), not churn.alternates, -churn.per_minute))
        busiest: dict[Ref, Churn] = {}
        for churn in lasting:
            busiest.setdefault(churn.object, churn)
        return list(busiest.values())


def findings_on(churns: Sequence[Churn], known: Sequence[Finding]) -> Iterator[Finding]:
    """`known` are the operator's other findings, which may name a second copy."""
    copy = next((finding for finding in known if isinstance(finding.facts, Rival)), None)
    for churn in churns[:_MOST_NAMED]:
        ref, writers = churn.object, listed(churn.writers) or "an unnamed writer"
        title = f"{ref.kind} {'/'.join(filter(None, [ref.namespace, ref.name]))}"
        what = f"{'.'.join(churn.path)} of {title}" if churn.path else title
        rate = f"{churn.per_minute:.0f} times a minute"
        if copy and churn.alternates:
            yield as_fight(copy, f"{what}, {rate} (as {writers})")
        elif churn.writers[1:]:
            advice = "Have all but one of them leave that field alone."
            yield FIELD_FIGHT.at(ref, f"{writers} fight over {what}: they rewrite it {rate}", advice=advice)
        elif churn.alternates:
            advice = "Either it contradicts itself, or another program writes under the same name."
            yield FIELD_FIGHT.at(ref, f"{writers} turns {what} back and forth, {rate}", advice=advice)
        else:
            deed = "gives it a new value" if churn.path else "deletes it and makes it again"
            advice = "It is a loop of its own making: each write sets off the next reconcile. Tell its author."
            yield HOT_LOOP.at(ref, f"{what} never settles: {writers} {deed} {rate}", advice=advice)


def changed_paths(before: Any, after: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(before, dict) or isinstance(after, dict):
        old, new = (side if isinstance(side, dict) else {} for side in (before, after))
        for key in sorted(old.keys() | new.keys()):
            if old.get(key) != new.get(key) and not (path == ("metadata",) and key in _BOOKKEEPING):
                yield from changed_paths(old.get(key), new.get(key), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old_item, new_item) in enumerate(zip(before, after, strict=True)):
            if old_item != new_item:
                yield from changed_paths(old_item, new_item, (*path, str(index)))
    else:
        yield path, after


def _writer(before: Obj, after: Obj, path: Path) -> str:
    """Whoever changes a field takes it over. One that was removed has no owner, but its remover's entry is newest."""
    entries, earlier = after.parts("metadata.managedFields"), before.parts("metadata.managedFields")
    best = max(
        entries,
        key=lambda entry: (_owns(entry, path), entry.text("time"), entry not in earlier),
        default=Obj(),
    )
    return best.text("manager")


def _owns(entry: Obj, path: Path) -> bool:
    """As far down as the first list."""
    node = entry.get("fieldsV1") or {}
    for key in path:
        if key.isdecimal() or not node:
            return True
        if (node := node.get(f"f:{key}")) is None:
            return False
    return True
