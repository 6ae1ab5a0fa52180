"""What an error in the Progressing condition means. OLM v1 calls nearly all of them Retrying, for ever."""

from __future__ import annotations

import re
from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.engines.olm_v1 import codes
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, NAME, package_of
from kubectl_plugins.model.codes import (
    CHANNEL_NOT_FOUND,
    NAMESPACE_NOT_FOUND,
    PACKAGE_NOT_FOUND,
    VERSION_NOT_FOUND,
    Cause,
)
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

Explanation = tuple[Cause, str, str, ShellCommand]  # with the message, the advice and the fix


def is_about_catalogs(error: str) -> bool:
    """Whether a catalog that is down or missing would explain it."""
    return "no bundles found for package" in error or "error walking catalogs" in error


def explain(origin: Origin, extension: Obj, progress: Obj) -> Finding:
    error, reason = progress.text("message"), progress.text("reason")
    # Where OLM can't even tell what is installed, it is the other condition that says why.
    if (cause_of_doubt := extension.condition("Installed", "Unknown").text("message")) not in error:
        error = f"{error}: {cause_of_doubt}"
    known = _resolution(origin, extension, error) or _application(origin, extension, error)
    describe = origin.kubectl("describe", EXTENSION.resource, extension.name)
    gave_up = progress.text("status") == "False"
    if known:
        cause, message, advice, fix = known
    elif gave_up:
        cause, message = codes.EXTENSION_BLOCKED, f"OLM has given up on ClusterExtension {extension.name}: {reason}"
        advice, fix = "Only a change to it makes OLM try again. See its details:", describe
    else:
        cause, message = codes.EXTENSION_RETRYING, f"OLM cannot finish ClusterExtension {extension.name}: {reason}"
        advice, fix = "See its details:", describe
    finding = cause.at(extension, message, evidence=error, advice=advice, fix=fix)
    return replace(finding, state=State.FAILED, retried=False) if gave_up else replace(finding, state=State.STUCK)


def _resolution(origin: Origin, extension: Obj, error: str) -> Explanation | None:
    package, namespace = package_of(extension), extension.text("spec.namespace")
    version, channels = extension.text("spec.source.catalog.version"), extension.texts("spec.source.catalog.channels")
    wanted = " ".join(filter(None, (package, version, f"in channel {listed(channels)}" if channels else "")))

    def again(*flags: str) -> ShellCommand:
        return origin.plugin("op-install", package, "--engine", NAME, *flags, "--wait", namespace=namespace)

    if tie := re.search(r"in multiple catalogs with the same priority \[(\w[^\]]*)\]", error):
        message = f"several catalogs offer {package}: {listed(tie[1].split())}"
        return codes.CATALOG_AMBIGUOUS, message, "Choose one:", again("--catalog", tie[1].split()[0])
    if "no bundles found for package" not in error:
        return None
    if installed := re.search(r'error upgrading from currently installed version "([^"]*)"', error):
        message = f"no catalog has {wanted} as an upgrade from {installed[1]}"
        advice = "OLM v1 takes one hop at a time: ask for the next version first. Or stay where it is:"
        if channels:
            advice = "Check the channel. " + advice
        return codes.NO_UPGRADE_PATH, message, advice, again("--version", installed[1])
    if version:
        cause = VERSION_NOT_FOUND
    elif channels:
        cause = CHANNEL_NOT_FOUND
    else:
        cause = PACKAGE_NOT_FOUND
    advice = "Check the name, version and channel against these catalogs:"
    return cause, f"no catalog has {wanted}", advice, origin.kubectl("get", CATALOG.resource)


def _application(origin: Origin, extension: Obj, error: str) -> Explanation | None:
    package, namespace = package_of(extension), extension.text("spec.namespace")
    account = extension.text("spec.serviceAccount.name")
    if "has a dependency declared via property" in error:
        message = f"{package} depends on other operators, which OLM v1 does not support"
        return codes.UNSUPPORTED_BUNDLE, message, "Uninstall it, and install it with --engine olm.", NO_COMMAND
    if re.search(r"unsupported bundle|Defini?tions are not supported|do not support targeting all namespaces", error):
        message = f"OLM v1 cannot install this bundle of {package}"
        return codes.UNSUPPORTED_BUNDLE, message, "Uninstall it, and install it with --engine olm.", NO_COMMAND
    if re.search(r'service account "[^"]*" not found|ServiceAccount "[^"]*" not found', error):
        fix = origin.kubectl("create", "serviceaccount", account, namespace=namespace)
        message = f"service account {account} does not exist in {namespace}"
        return (
            codes.INSTALLER_ACCOUNT_MISSING,
            message,
            "Create it, and give it the permissions to install the bundle:",
            fix,
        )
    if f'namespaces "{namespace}" not found' in error:
        fix = origin.kubectl("create", "namespace", namespace)
        return NAMESPACE_NOT_FOUND, f"namespace {namespace} does not exist", "Create it:", fix
    user = f"system:serviceaccount:{namespace}:{account}"
    if "pre-authorization failed" in error or (account and user in error and "forbidden" in error):
        fix = origin.kubectl("auth", "can-i", "--list", f"--as={user}", namespace=namespace)
        advice = (
            "It needs every permission that the operator has, and those to manage its objects. To see its present ones:"
        )
        return codes.INSTALLER_FORBIDDEN, f"service account {account} may not install {package}", advice, fix
    if re.search(r"failed upgrade safety validation|validating upgrade for CRD", error):
        advice = "Stay on the installed version, or set spec.install.preflight.crdUpgradeSafety.enforcement to None:"
        message = f"the new version of {package} changes a CRD in a way that may lose data"
        return codes.UNSAFE_CRD_UPGRADE, message, advice, origin.kubectl("edit", EXTENSION.resource, extension.name)
    if re.search(r"cannot be imported into the current release|already exists in namespace|object collision", error):
        message = f"objects of {package} exist already, and belong to something else"
        advice = "See whether it is installed another way:"
        return codes.OWNED_BY_ANOTHER, message, advice, origin.plugin("op-status", "-A")
    if re.search(r"error (copying image|creating image source|getting manifest)", error):
        advice = "Check that the image exists, and that OLM may pull it."
        return codes.BUNDLE_PULL_FAILED, f"the bundle of {package} cannot be pulled", advice, NO_COMMAND
    return None
