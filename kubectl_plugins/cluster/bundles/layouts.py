"""Where each tool puts what, as patterns for the end of a path. Objects are found wherever they are."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.kinds import Kind

_NEVER = r"\b\B"
_PLACE = "(?P<namespace>[^/]+)"
_CONTAINER = "(?P<pod>[^/]+)/(?P<container>[^/]+?)"


class Layout(NamedTuple):
    name: str
    logs: str = _NEVER  # with the groups namespace, pod, container and previous
    lists: str = _NEVER  # whose kind only the path says, in the group type
    failures: str = _NEVER  # a file that says why that type, or the CRDs that it names, could not be collected
    all_custom: str = _NEVER  # a sign that it collects every custom resource, so that no file means none
    text_for_null: str = _NEVER  # files that have "null" for whatever is empty
    useless: str = _NEVER


LAYOUTS = (
    Layout(
        "Troubleshoot",
        logs=rf"cluster-resources/pods/logs/{_PLACE}/{_CONTAINER}(?P<previous>-previous)?\.log",
        lists=r"cluster-resources/(?:custom-resources/)?(?P<type>[^/]+?)(?:/[^/]+)?\.(?:json|yaml)",
        failures=r"cluster-resources/(?:custom-resources/)?(?P<type>[^/]+)-errors\.json",
        all_custom=r"cluster-resources/custom-resource-definitions\.json",
    ),
    Layout(
        "must-gather",
        logs=rf"namespaces/{_PLACE}/pods/{_CONTAINER}/[^/]+/logs/(?:current|(?P<previous>previous))\.log",
    ),
    Layout(
        "support-bundle-kit",
        logs=rf"logs/{_PLACE}/{_CONTAINER}\.log(?P<previous>\.1)?",
        text_for_null=r"yamls/(?:cluster|namespaced)/.*",
    ),
    Layout(
        "crust-gather",
        logs=rf"namespaces/{_PLACE}/v1/pod/{_CONTAINER}/(?:current|(?P<previous>previous))\.log",
        all_custom=r"cluster/apiextensions\.k8s\.io-v1/customresourcedefinition/.*",
    ),
    # Troubleshoot's other collectors use folders that a vendor names.
    Layout("a folder of logs", logs=rf"(?P<namespace>){_CONTAINER}(?P<previous>-previous)?\.log"),
    Layout("kubectl cluster-info dump", useless=r"[^/]+/replication-controllers\.(?:json|yaml)"),
)
_TYPES = {kind.plural: kind for kind in vars(kinds).values() if isinstance(kind, Kind)}
_TYPES |= {"pvcs": kinds.VOLUME_CLAIM, "pvs": kinds.VOLUME, "resourcequota": kinds.QUOTA}


def matching(part: str, path: str) -> re.Match[str] | None:
    """With the first layout that has such a `part`."""
    patterns = (pattern for layout in LAYOUTS if (pattern := getattr(layout, part)) != _NEVER)
    return next(filter(None, (re.search(f"(?:^|/){pattern}$", path) for pattern in patterns)), None)


def kind_called(name: str) -> Kind | None:
    return _TYPES.get(name.replace("-", "").lower())
