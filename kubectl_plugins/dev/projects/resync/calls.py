"""One call that ansible-operator makes to ansible-runner: what it is about, and how to answer in the runner's place.

This is the operator's private interface. Whatever doesn't look as we know it is left to the real runner.
"""

from __future__ import annotations

import http.client
import json
import socket
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.objects import Obj

_REQUEUE_AFTER = "operator_sdk.util.requeue_after"


@dataclass(frozen=True)
class Call:
    resource: Obj
    artifacts: Path
    event_socket: str
    event_path: str

    def postpone(self, seconds: float) -> bool:
        """As a role's requeue_after does: the operator reports nothing, and calls again after that long."""
        return self._post("runner_on_ok", {"task_action": _REQUEUE_AFTER, "res": {"period": f"{seconds:.3f}s"}})

    def skip(self) -> bool:
        """As a playbook with no tasks does."""
        totals = {name: {"localhost": 0} for name in ("ok", "changed", "skipped", "failures")}
        return self._post(
            "playbook_on_stats", totals, created=datetime.now(timezone.utc).isoformat("T", "microseconds")
        )

    def outcome(self) -> tuple[bool, bool]:
        """Whether the real run got to its end, and whether it asked to be called again."""
        ended = requeued = False
        for file in self.artifacts.glob("job_events/*.json"):
            event = _read(file)
            ended |= event.get("event") == "playbook_on_stats"
            requeued |= event.text("event_data.task_action").endswith("requeue_after") and bool(
                event.at("event_data.res")
            )
        return ended, requeued

    def _post(self, event: str, data: dict[str, Any], **more: str) -> bool:
        body = json.dumps({"uuid": str(uuid.uuid4()), "event": event, "event_data": data, **more})
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            # The operator links to this folder, and the next real run would fail on a link to nothing.
            self.artifacts.mkdir(parents=True, exist_ok=True)
            connection.sock.settimeout(15)
            connection.sock.connect(self.event_socket)
            connection.request("POST", self.event_path, body.encode(), {"Content-Type": "application/json"})
            return connection.getresponse().status == http.HTTPStatus.NO_CONTENT
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()


def read_call(arguments: Sequence[str]) -> Call | None:
    if len(arguments) < 4 or arguments[0] != "run" or "-i" not in arguments[2:-1]:
        return None
    folder = Path(arguments[1])
    variables, settings = _read(folder / "env" / "extravars"), _read(folder / "env" / "settings")
    # The whole resource stands under a name made of its group and kind, beside that name with "_spec".
    wholes = [Obj(_unwrap(variables.part(key))) for key in variables if f"{key}_spec" in variables and key[:1] == "_"]
    meta = variables.part("ansible_operator_meta")
    wholes = [
        whole
        for whole in wholes
        if whole.uid and (whole.name, whole.namespace) == (meta.get("name"), meta.get("namespace"))
    ]
    if len(wholes) != 1 or not (settings.text("runner_http_url") and settings.text("runner_http_path")):
        return None
    artifacts = folder / "artifacts" / arguments[arguments.index("-i") + 1]
    return Call(wholes[0], artifacts, settings.text("runner_http_url"), settings.text("runner_http_path"))


def _read(path: Path) -> Obj:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return Obj()
    return Obj(content if isinstance(content, dict) else {})


def _unwrap(value: Any) -> Any:
    """Undoes markUnsafe."""
    if isinstance(value, list):
        return [_unwrap(item) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) == ["__ansible_unsafe"]:
        return value["__ansible_unsafe"]
    return {key: _unwrap(nested) for key, nested in value.items()}
