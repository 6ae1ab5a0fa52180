"""op-dev from start to finish. What is set up first is undone last, however the run ends."""

from __future__ import annotations

import contextlib
import shlex
import signal
import socket
import time
from collections.abc import Iterator
from dataclasses import replace

from kubectl_plugins.cluster import pinning
from kubectl_plugins.cluster.client import Cluster, connect
from kubectl_plugins.dev import target
from kubectl_plugins.dev.claim import ProjectLock, claimed
from kubectl_plugins.dev.manifests import ProjectManifests, read_manifests
from kubectl_plugins.dev.processes import HURRY
from kubectl_plugins.dev.projects.base import Project
from kubectl_plugins.dev.projects.detection import detect
from kubectl_plugins.dev.records import state_folder
from kubectl_plugins.dev.reload.crds import CrdKeeper
from kubectl_plugins.dev.reload.ignoring import LITTER, OUTPUTS, IgnoreRules
from kubectl_plugins.dev.reload.loop import ReloadLoop
from kubectl_plugins.dev.reload.operator import Operator
from kubectl_plugins.dev.reload.samples import Samples
from kubectl_plugins.dev.reload.sources import SourceFiles, digest
from kubectl_plugins.dev.reload.starting import POLL_SECONDS, Start
from kubectl_plugins.dev.reload.surroundings import Surroundings
from kubectl_plugins.dev.sandbox.account import OperatorAccount
from kubectl_plugins.dev.sandbox.audit import Auditor
from kubectl_plugins.dev.sandbox.audit_log import audit_flags
from kubectl_plugins.dev.sandbox.starting import control_plane, ensure_namespace
from kubectl_plugins.dev.sandbox.webhooks import Webhooks, declares_webhooks, webhook_port
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.dev.takeover import copies
from kubectl_plugins.dev.takeover.scaling import Takeover
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.signals import (
    SAME_INTERRUPT,
    acknowledge_interrupt,
    interrupt,
    is_interrupted,
    on_ending_signals,
    raise_if_interrupted,
)


def develop(settings: Settings, say: Narrator) -> int:
    """Returns the operator's status if it runs only once. A signal ends either way with KeyboardInterrupt."""
    refuse_other_clusters(settings)
    project = detect(settings, say)
    sources = sources_of(project)
    say.note(f"Found {project.description}")
    project.check_programs()
    manifests = read_manifests(settings.root) if settings.sandbox else ProjectManifests()
    if settings.webhooks is None:
        are_on = project.serves_webhooks and manifests.is_rendered and declares_webhooks(manifests)
        settings = project.settings = replace(settings, webhooks=are_on)
    with guarded_cleanup() as stack:
        cluster = None if settings.sandbox else connect(**settings.connection)
        records = state_folder() / "dev" / digest(settings.root, cluster and target.identify(cluster))
        if cluster:
            target.require_consent(cluster, settings, records, say)
        claim = stack.enter_context(claimed(records, settings.grace, say))
        port = webhook_port(settings, manifests) if settings.webhooks else None
        project.check_ports({port: ""} if port else {})  # only now, for a killed run's operator may have held them
        token = ""
        if not cluster:
            cluster, token = stack.enter_context(_sandbox(settings, claim, say))
            records = claim.scratch
        takeover = Takeover(cluster, settings, say)
        stack.callback(takeover.end)
        auditor = Auditor(cluster, claim.scratch, say, has_markers=project.has_markers) if settings.sandbox else None
        surroundings = Surroundings(
            project=project,
            crds=CrdKeeper(cluster, say, apply=settings.sandbox or settings.apply_crds, is_sandbox=settings.sandbox),
            webhooks=stack.enter_context(Webhooks(cluster, settings, claim.scratch, say))
            if settings.webhooks
            else None,
            account=OperatorAccount(cluster, say, in_sandbox=settings.sandbox, deployed=takeover.deployed)
            if settings.enforce_rbac
            else None,
            auditor=auditor and stack.enter_context(auditor),
            sandbox=cluster if settings.sandbox else None,
            sandbox_token=token,
        )
        operator = Operator(project, cluster, claim, records, surroundings, takeover.begin)
        identity = _identify(operator, cluster)
        watched = f"namespace {', '.join(identity.namespaces)}" if identity.namespaces else "all namespaces"
        say.note(f"Running against context {cluster.context} ({cluster.transport.address}), for {watched}")
        if settings.debug is not None:
            say.note(f"A debugger can attach at 127.0.0.1:{project.debug_port}, again after each reload")
        if not settings.sandbox:
            takeover.check(identity)
        place = next(iter(identity.namespaces), cluster.namespace)
        if samples := Samples(cluster, settings, settings.samples, place, say) if settings.samples else None:
            samples.ask_first()
        stack.callback(operator.stop)
        stack.callback(_announce_stop, operator, say)
        if settings.reload:
            ReloadLoop(operator, sources, settings, say, samples).run()
        return _run_once(operator, sources, samples, say)


def _run_once(operator: Operator, sources: SourceFiles, samples: Samples | None, say: Narrator) -> int:
    process = operator.swap(operator.prepare(sources.scan()))
    start = Start(operator, say, time.monotonic())
    while samples and operator.is_running:
        if start.took() is not None:
            samples.apply()
            break
        time.sleep(POLL_SECONDS)
        raise_if_interrupted()
    return process.wait()


def _announce_stop(operator: Operator, say: Narrator) -> None:
    if operator.is_running:
        say.action("stopping the operator")


def refuse_other_clusters(settings: Settings) -> None:
    given = [f"--env {name}" for name in settings.environment if pinning.chooses_a_cluster(name)]
    given += [
        f"the operator's flag --{flag}" for flag in ("kubeconfig", "master") if settings.argument(flag) is not None
    ]
    if given:
        message = f"{given[0]} could send the operator to another cluster than the one that op-dev checks"
        raise InvalidRequest(
            message, fix="Leave it out. To choose a cluster, give op-dev itself --kubeconfig or --context."
        )


def sources_of(project: Project) -> SourceFiles:
    settings = project.settings
    patterns = (*project.never_ignored, *settings.ignore)
    own = IgnoreRules(settings.root, patterns, defaults=(*LITTER, *OUTPUTS), git=True)
    others = (IgnoreRules(path, settings.ignore) for path in (*settings.watch_paths, *project.outside_paths()))
    return SourceFiles([own, *others])


def _identify(operator: Operator, cluster: Cluster) -> copies.Identity:
    manifests = operator.read_manifests()
    return copies.Identity(
        manifests,
        lease=copies.election_id(manifests.deployment) or operator.project.lease,
        namespaces=copies.split_namespaces(operator.environment(manifests)["WATCH_NAMESPACE"]),
        own_pod=socket.gethostname() if cluster.connection.in_cluster else "",
    )


@contextlib.contextmanager
def _sandbox(settings: Settings, claim: ProjectLock, say: Narrator) -> Iterator[tuple[Cluster, str]]:
    """With the token that tells the operator from its user."""
    flags = audit_flags(claim.scratch)
    if settings.enforce_rbac:
        flags.append("--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
    with control_plane(claim, say, flags) as plane:
        cluster = connect(kubeconfig=plane.kubeconfig, namespace=settings.connection.get("namespace"))
        ensure_namespace(cluster, cluster.namespace)
        say.success("the sandbox is ready, and goes when op-dev exits. To use it in another terminal:")
        say.note(f"  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}")
        yield cluster, plane.operator_token


@contextlib.contextmanager
def guarded_cleanup() -> Iterator[contextlib.ExitStack]:
    """The first signal ends the run. None can interrupt the cleaning up, but a second Ctrl-C hurries it."""
    ending_since, cleaning_up = 0.0, False

    def on_signal(number: int, _: object) -> None:
        nonlocal ending_since
        if not (cleaning_up or is_interrupted()):
            ending_since = time.monotonic()
            interrupt()
        if number == signal.SIGINT and time.monotonic() - ending_since > SAME_INTERRUPT:
            HURRY.set()

    on_ending_signals(on_signal, "SIGQUIT", "SIGBREAK")
    if hasattr(signal, "SIGTTIN"):  # or waiting for `r` would suspend a background job
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    with contextlib.ExitStack() as stack:
        try:
            yield stack
        finally:
            ending_since, cleaning_up = ending_since or time.monotonic(), True
            acknowledge_interrupt()
