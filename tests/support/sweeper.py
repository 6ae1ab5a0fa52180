"""Empties a test's own API server again, through its etcd.

That takes two requests, where the API would take one for each kind and each object, and would wait for finalizers
and controllers that are not there. The server's watches see the deletions all the same.
"""

import base64
import contextlib
import http.client
import json
import re
import socket

_SERVERS_OWN = re.compile(rb"/kube-(system|public|node-lease)\b|/default/kubernetes$|/ipaddresses/[\d.]+\.0\.1$")
_MOST_OPERATIONS = 128  # in one transaction, by etcd's default


class Sweeper:
    """Removes the objects that were made after it was."""

    def __init__(self, plane):
        self._socket = str(plane.folder / "etcd:0")
        self._since = int(self._call("range", key=_encoded("/"))["header"]["revision"]) + 1

    def sweep(self):
        everything = {"key": _encoded("/registry/"), "range_end": _encoded("/registry0")}
        found = self._call("range", **everything, keys_only=True, min_create_revision=self._since).get("kvs", [])
        keys = [each["key"] for each in found if not _SERVERS_OWN.search(base64.b64decode(each["key"]))]
        for start in range(0, len(keys), _MOST_OPERATIONS):
            batch = keys[start : start + _MOST_OPERATIONS]
            self._call("txn", success=[{"request_delete_range": {"key": key}} for key in batch])

    def _call(self, method, **body):
        with contextlib.closing(http.client.HTTPConnection("etcd")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(self._socket)
            connection.request("POST", f"/v3/kv/{method}", json.dumps(body))
            answer = connection.getresponse()
            assert answer.status == 200, answer.read()
            return json.load(answer)


def _encoded(key):
    return base64.b64encode(key.encode()).decode()
