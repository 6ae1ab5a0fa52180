"""Saves all that one verdict read on a real node, logs included, for tests/data/node.

python -m tests.support.capture NAME NAMESPACE FILE
"""

import json
import sys
from pathlib import Path

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.bundles.contents import OWN_KEY
from kubectl_plugins.cluster.client import connect
from kubectl_plugins.cluster.dumping import dump_of
from kubectl_plugins.cluster.dumps import describe_probe
from kubectl_plugins.cluster.gathering import gather


def capture(cluster, name, namespace):
    search = Search(name=name, namespace=namespace, engine="olm")
    snapshot = gather(cluster, lambda seen: (search.find(seen, cluster.now()), seen)[1])
    dump = dump_of(snapshot, namespace, cluster.now())
    dump[OWN_KEY]["probes"] = [
        describe_probe(query.probe, each) for query, each in snapshot.asked.items() if query.probe
    ]
    dump["items"] = [item for item in dump["items"] if _is_about(namespace, item)]
    return dump


def _is_about(namespace, item):
    return item["kind"] == "CatalogSource" or namespace in str((item["metadata"], item.get("webhooks")))


if __name__ == "__main__":
    name, namespace, path = sys.argv[1:]
    Path(path).write_text(json.dumps(capture(connect(), name, namespace), separators=(",", ":")) + "\n")
