"""Every object of a cluster, to compare before and after a command."""

from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.model.finding import Ref

_CHANGE_BY_THEMSELVES = ("Event", "Lease", "APIService", "Endpoints", "IPAddress", "FlowSchema")


def inventory(cluster, namespace=None):
    """By reference, what a client may have written of each."""

    def read(snapshot):
        kinds = [kind for kind in listable_kinds(snapshot) if kind.name not in _CHANGE_BY_THEMSELVES]
        wanted = [kind for kind in kinds if kind.namespaced or not namespace]
        return {Ref.to(item): _content(item) for kind in wanted for item in snapshot.list(kind, namespace)}

    return gather(cluster, read)


def _content(item):
    metadata = {key: value for key, value in item["metadata"].items() if key != "resourceVersion"}
    return type(item)({**item, "metadata": metadata, "status": item.at("status.storedVersions")})


def differing(before, after):
    return {ref for ref in before.keys() | after.keys() if before.get(ref) != after.get(ref)}
