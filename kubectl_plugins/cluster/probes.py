"""Requests that store nothing and are no lists: logs, dry runs and the like. A judge reads their answers."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode

from kubectl_plugins.cluster.failures import Reason
from kubectl_plugins.cluster.kinds import POD, SECRET, SERVICE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing, Probe, Reply
from kubectl_plugins.support.errors import Error

MOST_LOG_BYTES, START_OF_A_LOG = 2 * 2**20, 2**16
LOG_LINES = 1000


def refused(reply: Reply) -> Listing:
    gap = reply.gap or (Gap.FORBIDDEN if reply.status in (401, 403) else Gap.NOT_SERVED)
    return Listing(gap=gap, error=reply.error or f"the server answered {reply.status}")


def proxy_path(namespace: str, service: str, port: int, scheme: str = "https") -> str:
    return f"{SERVICE.path(namespace, f'{scheme}:{service}:{port}')}/proxy"


@dataclass(frozen=True, kw_only=True)
class ReadLog(Probe):
    """The end of a container's log, or its `start`. The answer has each line's `time` and `text`."""

    kind = Kind("v1", "PodLog", "pods/log")
    slowness = 4
    is_private = True
    pod: str
    container: str
    restarts: int  # tells one run of the container from the next
    previous: bool = False
    start: bool = False

    def request(self) -> tuple[str, Any]:
        part = {"limitBytes": START_OF_A_LOG} if self.start else {"limitBytes": MOST_LOG_BYTES, "tailLines": LOG_LINES}
        parameters = {"container": self.container, "timestamps": "true", "previous": str(self.previous).lower(), **part}
        return f"{POD.path(self.namespace, self.pod)}/log?{urlencode(parameters)}", None

    def answer(self, reply: Reply) -> Listing:
        if not reply.ok:
            return refused(reply)
        lines = (line.partition(" ") for line in reply.data.decode(errors="replace").split("\n"))
        # The kubelet's own complaints come with a status of 200, and no timestamp.
        return Listing(tuple(Obj(time=time, text=text) for time, _, text in lines if time[:4].isdecimal()))


@dataclass(frozen=True, kw_only=True)
class CallService(Probe):
    """Whether anything serves TLS behind a Service. The answer has an `error` if not."""

    kind = Kind("v1", "ServiceProxy", "services/proxy")
    seconds = 35.0  # the server gives up dialling after 30 s
    name: str
    port: int

    def request(self) -> tuple[str, Any]:
        return f"{proxy_path(self.namespace, self.name, self.port)}/", None

    def answer(self, reply: Reply) -> Listing:
        failure = reply.failure
        if reply.status in (404, 500, 503) and (
            failure.reason is Reason.SERVICE_UNREACHABLE or failure.lacks_an_object
        ):
            return Listing((Obj(error=reply.error),))
        return refused(reply) if reply.error and reply.gap else Listing((Obj(),))


@dataclass(frozen=True, kw_only=True)
class DryRunCreate(Probe):
    """The answer has the server's `error`, unless it would accept the resource."""

    kind = Kind("v1", "DryRun", "dryruns")
    seconds = 40.0  # a webhook may take 30 s
    path: str
    resource: str  # as JSON

    def request(self) -> tuple[str, Any]:
        return f"{self.path}?dryRun=All&fieldValidation=Ignore", json.loads(self.resource)

    def answer(self, reply: Reply) -> Listing:
        if reply.gap and not reply.failure.is_of_a_webhook:
            return refused(reply)
        return Listing((Obj(error=reply.error, accepted=reply.ok or reply.document.get("reason") == "AlreadyExists"),))


@dataclass(frozen=True, kw_only=True)
class DryRunApply(Probe):
    """The answer is the object as a forced server-side apply would leave it."""

    kind = DryRunCreate.kind
    seconds = DryRunCreate.seconds
    is_private = True
    path: str
    manager: str
    manifest: str  # as YAML

    def request(self) -> tuple[str, Any]:
        return f"{self.path}?dryRun=All&force=true&fieldManager={self.manager}", self.manifest.encode()

    def answer(self, reply: Reply) -> Listing:
        return Listing((reply.document,)) if reply.ok else refused(reply)


@dataclass(frozen=True, kw_only=True)
class DryRunPatch(Probe):
    """The answer has the server's `error`, unless it would take that JSON patch."""

    kind = DryRunCreate.kind
    path: str
    patch: str

    def request(self) -> tuple[str, Any]:
        return f"{self.path}?dryRun=All", json.loads(self.patch)

    def answer(self, reply: Reply) -> Listing:
        return refused(reply) if reply.gap else Listing((Obj(error=reply.error),))


@dataclass(frozen=True, kw_only=True)
class ReviewAccess(Probe):
    """Whether a ServiceAccount may do something, by every authorizer. The answer has `allowed`."""

    kind = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", namespaced=False)
    slowness = 4
    user: str
    groups: tuple[str, ...]
    verb: str
    group: str
    resource: str

    def request(self) -> tuple[str, Any]:
        resource, _, subresource = self.resource.partition("/")
        what = {"namespace": self.namespace, "verb": self.verb, "group": self.group}
        attributes = what | {"resource": resource, "subresource": subresource}
        return self.kind.path(), {"spec": {"user": self.user, "groups": self.groups, "resourceAttributes": attributes}}

    def answer(self, reply: Reply) -> Listing:
        return Listing((Obj(allowed=reply.document.at("status.allowed") is True),)) if reply.ok else refused(reply)


@dataclass(frozen=True, kw_only=True)
class Discover(Probe):
    """What the server says of `group/version`, or of a group. The answer is absent if it serves no such thing."""

    kind = Kind("v1", "APIResourceList", "apis", namespaced=False)
    is_read = True
    api: str

    def request(self) -> tuple[str, Any]:
        return "/api/v1" if self.api == "v1" else f"/apis/{quote(self.api)}", None

    def answer(self, reply: Reply) -> Listing:
        if reply.ok:
            return Listing((reply.document,))
        return Listing() if reply.status == 404 else refused(reply)


@dataclass(frozen=True, kw_only=True)
class ReadVersion(Probe):
    """The answer has the server's `gitVersion`."""

    kind = Kind("v1", "ServerVersion", "version", namespaced=False)
    is_constant = is_read = True

    def request(self) -> tuple[str, Any]:
        return "/version", None

    def answer(self, reply: Reply) -> Listing:
        return Listing((reply.document,)) if reply.ok else refused(reply)


@dataclass(frozen=True, kw_only=True)
class Heartbeat(ReadVersion):
    """A watch that is silent may be healthy, and outlives its credentials. This shows that we can still ask."""

    is_constant = False
    seconds = 5.0

    def answer(self, reply: Reply) -> Listing:
        if reply.status == 401:
            raise Error("the server no longer accepts the credentials", fix="Log in again.")
        return refused(reply) if reply.gap is Gap.UNAVAILABLE else Listing()


@dataclass(frozen=True, kw_only=True)
class ReadObject(Probe):
    """For someone who may get an object, and may not list its kind."""

    kind = Kind("v1", "Object", "objects")
    is_private = is_read = True
    path: str

    def request(self) -> tuple[str, Any]:
        return self.path, None

    def answer(self, reply: Reply) -> Listing:
        if reply.ok:
            return Listing((reply.document,))
        return Listing() if reply.status == 404 else refused(reply)


@dataclass(frozen=True, kw_only=True)
class ReadCertificate(ReadObject):
    """Of a TLS Secret, the answer keeps only the `certificate`, in base64."""

    kind = SECRET
    slowness = 20

    def answer(self, reply: Reply) -> Listing:
        secrets = super().answer(reply)
        return replace(secrets, items=tuple(Obj(certificate=secret.part("data").get("tls.crt")) for secret in secrets))
