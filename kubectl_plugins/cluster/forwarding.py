"""One gRPC call to a Pod. The API server's proxy cannot carry that, so it goes through kubectl port-forward."""

from __future__ import annotations

import re
import shutil
import socket
import subprocess
import time
from typing import Any

import h2.connection
import h2.events
import h2.exceptions

from kubectl_plugins.cluster.kubeconfig import Connection
from kubectl_plugins.cluster.pinning import pin, pinned
from kubectl_plugins.cluster.queries import PodCall
from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.support.cancellation import Cancellation
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.private_folders import private_folder

_MOST_BYTES = 32 * 2**20


def call_pod(connection: Connection, call: PodCall, deadline: float, cancellation: Cancellation) -> bytes | None:
    """The answer's bytes, or None if there was none in time. The Pod is sent no credentials."""
    if not (kubectl := shutil.which("kubectl")):
        return None
    command = [
        kubectl,
        "port-forward",
        "--address=127.0.0.1",
        f"-n={call.namespace}",
        f"pod/{call.pod}",
        f":{call.port}",
    ]
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with private_folder() as folder:
        environment = pinned(child_environment(), connection, pin(connection, folder))
        with subprocess.Popen(command, env=environment, **streams) as process:
            try:
                assert process.stdout
                said = Task(process.stdout.readline).result(deadline, cancellation.check)
                local = re.search(rb"127\.0\.0\.1:(\d+)", said)
                return _call(int(local[1]), *call.request(), deadline) if local else None
            except (OSError, h2.exceptions.H2Error):
                return None
            finally:
                process.kill()


def _call(port: int, method: str, message: bytes, deadline: float) -> bytes:
    connection, answer = h2.connection.H2Connection(), bytearray()
    connection.initiate_connection()
    target = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    connection.send_headers(1, [*target.items(), ("content-type", "application/grpc"), ("te", "trailers")])
    connection.send_data(1, b"\0" + len(message).to_bytes(4, "big") + message, end_stream=True)
    with socket.create_connection(("127.0.0.1", port)) as link:
        while len(answer) < _MOST_BYTES:
            link.settimeout(max(deadline - time.monotonic(), 0.01))
            link.sendall(connection.data_to_send())
            if not (data := link.recv(2**16)):
                break
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.DataReceived):
                    answer += event.data
                    connection.acknowledge_received_data(event.flow_controlled_length, 1)
                elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset):
                    return bytes(answer)
    raise ConnectionError
