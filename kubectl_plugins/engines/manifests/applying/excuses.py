"""Why the server may refuse a dry run, and yet take the apply: only for a write that comes before it. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from kubectl_plugins.cluster.failures import Failure, Reason, classify
from kubectl_plugins.cluster.kinds import CRD, MUTATING_WEBHOOKS, NAMESPACE, VALIDATING_WEBHOOKS
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.ownership.controllers import CrdUsers, controllers_of
from kubectl_plugins.ownership.registrations import services_of
from kubectl_plugins.support.errors import ApiError

_NAME = re.compile(r"[\w.:-]*\w")
_WEBHOOK_KINDS = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
_OPERATOR_CHANGES = "since their operator is going to change"


class Excuses:
    def __init__(self, entries: Sequence[Entry], *, may_write: bool) -> None:
        self._may_write = may_write
        changed = [entry for entry in entries if entry.is_changed]
        self._by_name = defaultdict(list)
        for entry in changed:
            self._by_name[entry.object.name].append(entry)
        self._operator_places = {entry.place for entry in entries if entry.is_operator}
        self._changing_places = {entry.place for entry in changed if entry.is_operator}
        self._changing_webhooks = {
            webhook.text("name")
            for entry in changed
            if entry.manifest.is_a(*_WEBHOOK_KINDS)
            for webhook in (*entry.live.parts("webhooks"), *entry.object.parts("webhooks"))
        }
        self._controllers: dict[tuple[Snapshot, str], CrdUsers] = {}

    def find(self, snapshot: Snapshot, entry: Entry, error: ApiError) -> str:
        """Empty if the refusal counts."""
        failure = classify(error.message)
        if failure.reason is Reason.DROPS_STORED_VERSION:
            return "since they drop a stored version"  # the comparison of CRDs follows, and has the cure
        if failure.reason is Reason.NOT_AUTHORIZED:
            return "" if self._may_write else "since you may not write them"
        if failure.reason is Reason.INVALID_METADATA:
            return ""
        if entry.awaits_migration:
            return "since fields that kubectl applied have to go first"
        named = self._named_in(error.message, entry)
        if error.status != 422 and failure.lacks_an_object and any(not other.live for other in named):
            return "since their namespace, or something that they refer to, isn't there"
        if failure.reason in (Reason.POLICY_DENIED, Reason.QUOTA_EXCEEDED):
            is_changing = any(other.object.kind.startswith(("ValidatingAdmission", "ResourceQuota")) for other in named)
            return "since the rule that refuses them is going to change" if is_changing else ""
        if failure.is_of_a_webhook:
            return self._of_a_webhook(snapshot, entry, failure)
        return self._of_a_schema(snapshot, entry) if entry.is_custom and error.status != 403 else ""

    def _named_in(self, message: str, entry: Entry) -> list[Entry]:
        """The other objects of the input that change, and that the server speaks of."""
        words = set(_NAME.findall(message))
        # Any message may name the namespace, as a place.
        return [
            other
            for word in words
            for other in self._by_name.get(word, ())
            if other is not entry and (not other.manifest.is_a(NAMESPACE) or f'"{word}"' in message)
        ]

    def _of_a_webhook(self, snapshot: Snapshot, entry: Entry, failure: Failure) -> str:
        if failure.by in self._changing_webhooks:
            return "since their webhook is going to change"
        is_denied = failure.reason is Reason.WEBHOOK_DENIED
        places = self._changing_places if is_denied else self._operator_places
        if places and self._may_be_served_from(snapshot, entry, failure, places):
            return _OPERATOR_CHANGES if is_denied else "since a webhook doesn't answer"
        return ""

    def _may_be_served_from(self, snapshot: Snapshot, entry: Entry, failure: Failure, places: set[str]) -> bool:
        if failure.reason is Reason.CONVERSION_FAILED and entry.kind:
            listings = [snapshot.list(CRD, name=entry.kind.resource)]
            services = services_of(listings[0].first)
        else:
            listings = [snapshot.list(kind) for kind in _WEBHOOK_KINDS]
            webhooks = (webhook for listing in listings for item in listing for webhook in item.parts("webhooks"))
            services = [webhook.part("clientConfig.service") for webhook in webhooks if webhook["name"] == failure.by]
        return any(listing.gap for listing in listings) or any(item.text("namespace") in places for item in services)

    def _of_a_schema(self, snapshot: Snapshot, entry: Entry) -> str:
        """An operator may bring its CRDs itself."""
        crd_name = entry.kind.resource if entry.kind else ""
        if any(other.manifest.is_a(CRD) for other in self._by_name.get(crd_name, ())):
            return "since their CRD is going to change"
        if not self._changing_places:
            return ""
        controllers = self._controllers_of(snapshot, crd_name)
        places = {user.operator.namespace for user in controllers.users}
        return _OPERATOR_CHANGES if places & self._changing_places or not controllers.is_complete else ""

    def _controllers_of(self, snapshot: Snapshot, crd_name: str) -> CrdUsers:
        """Once for all resources of a kind."""
        if (snapshot, crd_name) not in self._controllers:
            self._controllers[snapshot, crd_name] = controllers_of(snapshot, engines(), crd_name)
        return self._controllers[snapshot, crd_name]
