"""op-install --diff on OLM: the pending plan, or why there is none. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.installplan import awaits_approval
from kubectl_plugins.engines.olm.api.kinds import NAME
from kubectl_plugins.engines.olm.api.packagemanifest import subscribed_channel
from kubectl_plugins.engines.olm.api.subscription import Install, is_manual
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.install.preview import diff_plan
from kubectl_plugins.engines.olm.install.subscription import present_subscription, switches_source
from kubectl_plugins.model.codes import CANNOT_PREVIEW, NOT_EVALUATED, NOTHING_PENDING
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.support.versions import is_newer, is_same
from kubectl_plugins.upgrades.preview import Preview


def diff_install(snapshot: Snapshot, options: OlmOptions) -> Diff:
    preview = Preview(snapshot, options.package, options.namespace, NAME)
    if not (present := present_subscription(snapshot, options)):
        preview.found(_no_plan_for(preview, options, f"{options.package} is not installed in {options.namespace}"))
        return preview.diff()
    install = Install.read(preview.snapshot, present)
    installed = install.version_of(install.installed)
    if not (preview.sees(install.plans, present, "InstallPlans") and preview.sees(install.csvs, present, "CSVs")):
        return preview.diff(installed)
    if switches_source(options, present):
        preview.found(_no_plan_for(preview, options, "it is not subscribed to that channel and catalog"))
    elif awaits_approval(install.upcoming_plan) and not is_same(options.version or "", installed):
        return diff_plan(snapshot, install, _later_hops(preview, options, install))
    else:
        preview.found(_nothing_pending(preview, options, install))
    return preview.diff(installed, is_pending=False)


def _no_plan_for(preview: Preview, options: OlmOptions, why: str) -> Finding:
    words = [f"--{name}={value}" for name in ("catalog", "channel") if (value := getattr(options, name))]
    if options.create_namespace:
        words.append("--create-namespace")
    fix = preview.origin.plugin("op-install", options.package, *words, "--approval=manual", namespace=options.namespace)
    advice = "To have OLM make a plan that waits for your approval:"
    return CANNOT_PREVIEW.at(preview.subject, f"{why}, so there is no plan to read", advice=advice, fix=fix)


def _later_hops(preview: Preview, options: OlmOptions, install: Install) -> Finding | None:
    """OLM unpacks a version only once the one before it is installed."""
    upcoming = install.version_of(install.upcoming)
    if options.version and not is_same(options.version, upcoming):
        message = f"the pending plan is for {upcoming}, and that for {options.version} cannot be read before it exists"
        return CANNOT_PREVIEW.at(preview.subject, message)
    channel = subscribed_channel(preview.snapshot, install.subscription)
    if channel and not options.version and channel.head_csv != install.upcoming:
        message = f"its channel goes on to {channel.head.text('version')}, which takes a plan of its own"
        return NOT_EVALUATED.at(preview.subject, message)
    return None


def _nothing_pending(preview: Preview, options: OlmOptions, install: Install) -> Finding:
    installed, subject = install.version_of(install.installed), preview.subject
    if is_same(options.version or "", installed):
        return NOTHING_PENDING.at(subject, f"{installed} is installed already")
    channel = subscribed_channel(preview.snapshot, install.subscription)
    wanted = options.version or (channel.head.text("version") if channel else "")
    is_busy = install.upcoming or install.subscription.condition("BundleUnpacking", "True")
    if is_busy or not installed or options.version or is_newer(wanted, installed):
        return CANNOT_PREVIEW.at(
            subject,
            f"no plan awaits approval, although it is not at {install.upcoming or wanted or 'any version'} yet",
            advice="OLM may be making that plan, or carrying it out. To see:",
            fix=preview.origin.plugin("op-status", options.package, namespace=options.namespace),
        )
    if is_manual(install.subscription):
        return NOTHING_PENDING.at(
            subject, "no plan is pending", advice="OLM makes one once its channel has a new version."
        )
    return NOTHING_PENDING.at(
        subject,
        "no plan is pending, and its plans are approved automatically",
        advice="To have the next one wait for you:",
        fix=preview.origin.plugin("op-install", options.package, "--approval=manual", namespace=options.namespace),
    )
