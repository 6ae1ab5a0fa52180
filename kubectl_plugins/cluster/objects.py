"""Kubernetes objects as plain dicts, with readers that never raise on a missing, null or mistyped field."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from typing import Any, ClassVar, NoReturn

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Obj(dict[str, Any]):
    """An object, or a part of one. A path is keys joined by dots. An absent object is an empty Obj."""

    __slots__ = ()
    left_out: ClassVar[re.Pattern[str] | None] = None  # the paths that its query didn't fetch

    def at(self, path: str) -> Any:
        value: Any = self
        try:
            for key in path.split("."):
                value = value.get(key)
        except AttributeError:
            value = None
        if value is None and self.left_out and self.left_out.match(path):
            raise LeftOut(self, path)
        return value

    def text(self, path: str) -> str:
        value = self.at(path) if "." in path else self.get(path)
        return value if isinstance(value, str) else ""

    def number(self, path: str, default: int = 0) -> int:
        value = self.at(path)
        return value if isinstance(value, int) else default

    def part(self, path: str) -> Obj:
        value = self.at(path)
        return Obj(value) if isinstance(value, dict) else Obj()

    def parts(self, path: str) -> list[Obj]:
        items = self.at(path)
        return [Obj(item) for item in items if isinstance(item, dict)] if isinstance(items, list) else []

    def texts(self, path: str) -> list[str]:
        items = self.at(path) if "." in path else self.get(path)
        return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []

    def table(self, path: str) -> dict[str, str]:
        """A map of strings, such as labels, in which null means the empty string."""
        value = self.at(path)
        if not isinstance(value, dict):
            return {}
        return {str(key): "" if item is None else str(item) for key, item in value.items()}

    def time(self, path: str) -> float | None:
        """A timestamp, in seconds since the epoch."""
        try:
            moment = datetime.fromisoformat(self.text(path)[:19])
        except ValueError:
            return None
        return moment.replace(tzinfo=timezone.utc).timestamp()

    def condition(self, type_: str, status: str | None = None) -> Obj:
        """The entry of `status.conditions` with this type (and status), or an empty Obj."""
        for condition in self.parts("status.conditions"):
            if condition.get("type") == type_ and status in (None, condition.get("status")):
                return condition
        return Obj()

    def _metadata(self, key: str) -> str:
        """As `text`, in half the time: a listing asks for names tens of thousands of times."""
        metadata = self.get("metadata")
        return value if isinstance(metadata, dict) and isinstance(value := metadata.get(key), str) else ""

    @property
    def kind(self) -> str:
        return self.text("kind")

    @property
    def type(self) -> str:
        """As kubectl takes it, such as `certificate.cert-manager.io`."""
        return ".".join(filter(None, [self.kind.lower(), self.text("apiVersion").rpartition("/")[0]]))

    @property
    def name(self) -> str:
        return self._metadata("name")

    @property
    def namespace(self) -> str:
        return self._metadata("namespace")

    @property
    def uid(self) -> str:
        return self._metadata("uid")

    @property
    def resource_version(self) -> str:
        return self._metadata("resourceVersion")

    @property
    def labels(self) -> dict[str, str]:
        return self.table("metadata.labels")

    @property
    def annotations(self) -> dict[str, str]:
        return self.table("metadata.annotations")

    @property
    def deleting(self) -> bool:
        return bool(self.at("metadata.deletionTimestamp"))

    @property
    def owner_uids(self) -> set[str]:
        return {owner.text("uid") for owner in self.parts("metadata.ownerReferences")}

    @property
    def is_whole(self) -> bool:
        """False if only its metadata was fetched."""
        return not isinstance(self, MetadataWithManagers)


class LeftOut(LookupError):
    """A bug of ours. A field that was never fetched must not pass for an empty one."""

    def __init__(self, item: Obj, path: str) -> None:
        super().__init__(f"{path} of {item.kind} {item.name} was read, and the query left it out")


class WithoutManagers(Obj):
    __slots__ = ()
    left_out = re.compile(r"metadata\.managedFields")


class MetadataWithManagers(Obj):
    __slots__ = ()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key]

    def __missing__(self, key: str) -> NoReturn:
        raise LeftOut(self, key)


class Metadata(MetadataWithManagers, WithoutManagers):
    __slots__ = ()


def contains(actual: Any, wanted: Any) -> bool:
    """Whether `actual` has all that `wanted` says, allowing for the defaults that a server adds or omits."""
    if isinstance(wanted, dict):
        present = actual if isinstance(actual, dict) else {}
        return all(contains(present.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and all(map(contains, actual, wanted))
    return bool(actual == wanted or (actual is None and not wanted))


def merge_patch(old: Any, new: Any, *, keep_nulls: bool = False) -> Any:
    """The JSON merge patch that turns `old` into `new`. Only `keep_nulls` keeps a null for what `old` lacks."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    removed = dict.fromkeys(key for key in old if key not in new)
    changed = (key for key in new if old.get(key) != new[key] or (keep_nulls and key not in old))
    return removed | {key: merge_patch(old.get(key), new[key], keep_nulls=keep_nulls) for key in changed}


def apply_merge_patch(old: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = apply_merge_patch(new.get(key), value)
    return new


def parse_object(text: str | bytes) -> Obj:
    """Empty unless `text` is a JSON object."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return Obj()
    return Obj(value) if isinstance(value, dict) else Obj()


def items_of(document: Obj) -> list[Any] | None:
    """None unless it is a list. kubectl and Helm go by `items`, which may leave their kind to the list."""
    if not isinstance(items := document.get("items"), list):
        return [] if document.kind.endswith("List") and not document.name else None
    inherited = {"apiVersion": document.get("apiVersion"), "kind": document.kind.removesuffix("List")}
    return [inherited | item if isinstance(item, dict) and not item.get("kind") else item for item in items]


def flattened(documents: Iterable[Any]) -> Iterator[Obj]:
    for document in (Obj(document) for document in documents if isinstance(document, dict)):
        items = items_of(document)
        yield from [document] if items is None else flattened(items)
