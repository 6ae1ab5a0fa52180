"""Why OLM has settled short of a channel's head. It takes an older version that it can resolve, and says nothing."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.queries import Listing, PodCall, Reply
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import declared_apis, provided_apis
from kubectl_plugins.engines.olm.api.kinds import PACKAGE_MANIFEST
from kubectl_plugins.engines.olm.api.packagemanifest import Channel, Offer, catalog_of, subscribed_channel
from kubectl_plugins.engines.olm.api.subscription import Install
from kubectl_plugins.engines.olm.status.goal import QUIET_SECONDS, Goal
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed

_GRPC_PORT = 50051
# In the answer, each dependency is a type and then some JSON, behind a protobuf tag and length.
_REQUIRED = re.compile(rb"olm\.(?:package|gvk)\.required\x12[\x00-\xff]{1,2}?(\{[^{}]*\})")


@dataclass(frozen=True, kw_only=True)
class ReadRequirements(PodCall):
    """The answer has the packages and APIs that it requires. The package server leaves the packages out."""

    is_constant = True
    package: str
    channel: str
    csv: str

    def request(self) -> tuple[str, Any]:
        fields = (self.package.encode(), self.channel.encode(), self.csv.encode())
        return "/api.Registry/GetBundle", b"".join(_text_field(number, text) for number, text in enumerate(fields, 1))

    def answer(self, reply: Reply) -> Listing:
        return Listing(tuple(map(parse_object, dict.fromkeys(_REQUIRED.findall(reply.data)))))


def _text_field(number: int, text: bytes) -> bytes:
    """In protobuf. No name is so long that its length takes more than two bytes."""
    high, low = divmod(len(text), 128)
    return bytes([number << 3 | 2, *([low | 128, high] if high else [low])]) + text


def unreachable_head(assessment: Assessment, install: Install, goal: Goal) -> Finding | None:
    subscription, csv = install.subscription, install.csvs.named(install.installed)
    at_rest_since = max(goal.since, csv.time("status.lastTransitionTime") or assessment.now)
    is_at_rest = (
        subscription.text("status.state") == "AtLatestKnown" and assessment.now - at_rest_since >= QUIET_SECONDS
    )
    channel = subscribed_channel(assessment.snapshot, subscription) if is_at_rest else None
    if not channel or not goal.is_target(install, channel.head_csv):
        return None
    packages, apis = _requirements(assessment, subscription, channel)
    offers = assessment.snapshot.list(PACKAGE_MANIFEST, install.namespace) if packages or apis else Listing()
    heads = [other.head for manifest in offers for other in Offer(manifest).channels.values()]
    provided = {api for head in heads for api in declared_apis(head, "owned")}
    provided.update(api for neighbour in install.csvs for api in provided_apis(neighbour))
    absent = [*(name for name in packages if not offers.named(name)), *sorted(apis - provided)]
    if not (absent and offers.seen):
        return None
    needs = listed(f"package {name} {packages[name]}" if name in packages else f"the API {name}" for name in absent)
    settled = install.version_of(install.installed)
    words = ("op-catalog", "search", absent[0] if absent[0] in packages else absent[0].partition(".")[0], "-A")
    return codes.DEPENDENCY_NOT_FOUND.at(
        subscription,
        f"{channel.head_csv} needs {needs}, which no catalog in sight has, so OLM stays at {install.installed}",
        advice=f"To stay there, give --version {settled}. Or add a catalog that has it. To look for it:",
        fix=assessment.origin.plugin(*words),
    )


def _requirements(assessment: Assessment, subscription: Obj, channel: Channel) -> tuple[dict[str, str], set[str]]:
    """The packages with their ranges of versions, and the APIs."""
    packages, apis = {}, declared_apis(channel.head, "required")
    namespace, catalog = catalog_of(subscription)
    pods = assessment.snapshot.list(
        POD, namespace, labels=Selector.from_object(Obj(matchLabels={"olm.catalogSource": catalog}))
    )
    if pod := next((pod for pod in pods if pod.condition("Ready", "True")), None):
        which = {"package": subscription.text("spec.name"), "channel": channel.name, "csv": channel.head_csv}
        for needed in assessment.probe(ReadRequirements(namespace=namespace, pod=pod.name, port=_GRPC_PORT, **which)):
            if name := needed.text("packageName"):
                packages[name] = needed.text("versionRange")
            else:
                apis.add(f"{needed.kind}.{needed.text('version')}.{needed.text('group')}")
    return packages, apis
