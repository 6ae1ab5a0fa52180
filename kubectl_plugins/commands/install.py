"""kubectl op-install"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Command, Names, SectionOption
from kubectl_plugins.commands.running import run
from kubectl_plugins.support.masking import without_credentials

if TYPE_CHECKING:
    from kubectl_plugins.actions.runtime.executor import Executor
    from kubectl_plugins.actions.runtime.wait_loop import Outcome
    from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
    from kubectl_plugins.model.change import Change
    from kubectl_plugins.terminal.console import Console

SomeConsole = TypeVar("SomeConsole", bound="Console")


def _environment(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> dict[str, str | None] | None:
    variables: dict[str, str | None] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name.rstrip("-") and (equals or name.endswith("-"))):
            raise click.BadParameter("write K=V to set a value, or K- to remove it")
        variables[name if equals else name[:-1]] = value if equals else None
    return variables or None


def _config(_: click.Context, __: click.Parameter, path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    from kubectl_plugins.support.files import FileError, read_document

    config = read_document(path)
    if not isinstance(config, dict):
        fix = "It should hold what goes under a Subscription's spec.config. To clear that, write {}."
        raise FileError(path, "it is empty" if config is None else "it is not a YAML map", fix=fix)
    return config


def _or_none(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...] | None:
    return given or None


def _parameters(context: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, Any] | None:
    parameters = _environment(context, option, entries)
    for name, value in (parameters or {}).items():
        if value == "":  # most often a shell variable that isn't set
            raise click.BadParameter(f'{name} is empty. Remove it with {name}-, or write {name}: "" in a file for -P')
    return parameters


def _of(engines: str) -> Callable[..., Callable[[Callable[..., int]], Callable[..., int]]]:
    return partial(click.option, cls=SectionOption, section=engines)


olm, olm_v1, helm, kudo = map(_of, ("OLM", "OLM v1", "Helm", "KUDO"))
_REPEATED: dict[str, Any] = {"multiple": True, "callback": _or_none}


@click.command(
    "op-install",
    cls=Command,
    epilog="It exits 0 when done (with --wait: when the operator works, and the resources that did), 1 if refused or "
    "unknown, 3 if stuck or failed, 4 if time ran out, and 5 if a plan needs approval. --diff exits 0 if the upgrade "
    "is safe, 3 if it would fail, lose data or abandon resources, and 1 if that cannot be told.",
    examples=[
        ("Install or upgrade a chart", "kubectl op-install kedacore/keda -n keda --values keda.yaml --wait"),
        ("Apply manifests, and wait for every operator in them", "kubectl op-install -f operators/ --wait"),
        ("See what an upgrade would change and break", "kubectl op-install kedacore/keda -n keda --version '*' --diff"),
        ("Go back to what ran before", "kubectl op-install keda -n keda --rollback --wait"),
        ("Install a package of OLM, and stay on that version", "kubectl op-install etcd -n db --version 0.9.4 --wait"),
        ("Set one of its variables and remove another", "kubectl op-install etcd -n db --env LOG=debug --env TRACE-"),
        ("Install or update a KUDO package", "kubectl op-install ./kafka -n data -p BROKER_COUNT=5 --wait"),
    ],
)
@click.argument("package", required=False)
@click.option("--wait", is_flag=True, help="Wait until the operator works, or say why it can't.")
@click.option("--diff", is_flag=True, help="Write nothing, and say what the upgrade would change and break.")
@click.option(
    "-f", "--filename", "paths", multiple=True, metavar="PATH", help="Apply a file, a folder or -. Repeatable."
)
@click.option("-k", "--kustomize", multiple=True, metavar="DIR", help="Apply a kustomization.")
@click.option("--values", metavar="FILE", help="A chart's values, as YAML; - for stdin. Repeatable.", **_REPEATED)
@click.option("--set", "set_values", metavar="K=V", help="Set a chart's value. Repeatable.", **_REPEATED)
@click.option("--version", metavar="V", help="Install this version, and stay on it. OLM v1 takes a range.")
@click.option("--create-namespace", is_flag=True, help="Create the namespace if it is missing.")
@click.option("--wait-for-resources", is_flag=True, help="With -f or -k: also wait for its custom resources and Jobs.")
@click.option("--no-wait-for-resources", is_flag=True, help="End an upgrade's wait when the operator works.")
@click.option("--rollback", is_flag=True, help="Return the operator of this name to what ran before.")
@click.option("--rollback-on-failure", is_flag=True, help="Wait, and roll back if that ends in exit 3.")
@click.option("--force", is_flag=True, help="Go ahead despite a refusal that names this flag. Data is saved first.")
@options.data_options
@click.option("--migrate-stored-versions", is_flag=True, help="Rewrite its resources, so a CRD can drop a version.")
@options.wait_options
@options.engine_option
@options.dry_run_option
@options.output_option("json", "yaml", "junit")
@options.common_options
@_of("Helm and KUDO")("--repo", metavar="NAME|URL", help="The repository [default for KUDO: the current one].")
@helm("--release", metavar="NAME", help="The release [default: the chart's name].")
@helm("--reset-values", is_flag=True, help="Drop the earlier values that are not given again.")
@helm("--reuse-values", is_flag=True, help="Keep the earlier values that --values leaves out.")
@helm("--adopt", is_flag=True, help="Take over the chart's objects that exist and have no other owner.")
@_of("OLM and OLM v1")("--channel", metavar="C", help="The channel [default: the package's].")
@_of("OLM and OLM v1")("--catalog", metavar="[NS/]NAME", help="The catalog, if several offer the package.")
@olm(
    "--approval",
    type=click.Choice(["automatic", "manual"], case_sensitive=False),
    help="How plans get approved. automatic removes a pin.",
)
@olm("--approve", is_flag=True, help="Approve the pending plan.")
@olm("--approve-up-to", metavar="V", help="Approve the plans that lead to V, and never write the Subscription.")
@olm("--approve-shared", is_flag=True, help="Approve a plan that changes other operators too.")
@olm("--make-namespace-manual", is_flag=True, help="Accept that its neighbours will need approvals too.")
@olm("--target-namespaces", type=Names(), help="The namespaces that the operator is to watch.")
@olm("--watch-all-namespaces", is_flag=True, help="The operator is to watch every namespace.")
@olm("--env", multiple=True, metavar="K=V", callback=_environment, help="Set a variable; K- removes it. Repeatable.")
@olm("--config", metavar="FILE", callback=_config, help="The Subscription's spec.config, as YAML; - for stdin.")
@olm_v1("--service-account", metavar="SA", help="The account to install with, where it needs one.")
@kudo("--instance", metavar="NAME", help="The Instance [default: PACKAGE-instance].")
@kudo(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    metavar="K=V",
    callback=_parameters,
    help="Set a parameter; K- removes it. Repeatable.",
)
@kudo(
    "-P",
    "--parameter-file",
    "parameter_files",
    metavar="FILE",
    help="Parameters as YAML; - for stdin. Repeatable.",
    **_REPEATED,
)
@kudo("--app-version", metavar="V", help="The application's version.")
@kudo("--skip-instance", is_flag=True, help="Store the package, and make no Instance.")
@kudo("--plan", metavar="NAME", help="Run this plan.")
def op_install(package: str | None, paths: tuple[str, ...], kustomize: tuple[str, ...], **asked: Any) -> int:
    """Install or upgrade an operator from a Helm chart, manifests or a package.

    PACKAGE is a chart (REPO/CHART, oci://..., a folder, a .tgz or a URL), or a package of OLM or KUDO. For
    manifests, give -f or -k. It is safe to run again: flags that you leave out keep their present values.
    """
    how = _How(**{name: asked.pop(name) for name in _How._fields})
    how = how._replace(wait=how.wait or how.rollback_on_failure)
    if how.diff and asked["migrate_stored_versions"]:
        raise click.UsageError("--diff and --migrate-stored-versions don't go together; try --dry-run")
    if how.output == "junit" and how.dry_run != "none":
        raise click.UsageError("a dry run has no verdict for -o junit; try --diff")
    if how.wait_for_resources and how.no_wait_for_resources:
        raise click.UsageError("--wait-for-resources and --no-wait-for-resources don't go together")
    if how.rollback:
        _refuse(
            {**asked, "filename": paths, "kustomize": kustomize, "rollback_on_failure": how.rollback_on_failure},
            "--rollback",
        )
    if paths or kustomize:
        if package is not None:
            raise click.UsageError("PACKAGE doesn't go with -f or -k. For a chart's values, use --values.")
        return _apply(paths, kustomize, how, asked)
    if how.wait_for_resources:
        raise click.UsageError("--wait-for-resources goes only with -f or -k")
    if package is None:
        raise click.UsageError("Missing argument 'PACKAGE'.")
    return _diff(package, how, asked) if how.diff else _install(package, how, asked)


class _How(NamedTuple):
    """The flags that say how to go about it, and not what to install."""

    diff: bool
    wait: bool
    wait_for_resources: bool
    no_wait_for_resources: bool
    rollback: bool
    rollback_on_failure: bool
    timeout: float
    grace: float
    stable_for: float
    fail_fast: bool
    no_probe: bool
    engine: str | None
    dry_run: Any
    output: str | None
    backup: str | None

    def policy(self) -> WaitPolicy:
        from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy

        return WaitPolicy(self.grace, self.stable_for, self.fail_fast)

    def start(self, console_type: type[SomeConsole], asked: dict[str, Any]) -> tuple[Executor, SomeConsole]:
        from kubectl_plugins.actions.install.action import connect_for_install, take_consent
        from kubectl_plugins.cluster.client import probing

        cluster = probing(connect_for_install(self.dry_run, **options.connection_flags()), not self.no_probe)
        console = console_type(cluster, self.output, dry_run=self.dry_run)
        executor = options.executor_for(
            cluster, console, take_consent(asked), dry_run=self.dry_run, timeout=self.timeout, backup=self.backup
        )
        executor.follows_resources = not self.no_wait_for_resources
        return executor, console

    def after_failure(self, executor: Executor, change: Change, outcome: Outcome) -> Outcome:
        if not self.rollback_on_failure:
            return outcome
        from kubectl_plugins.actions.rollback.action import rolled_back

        return rolled_back(executor, change, outcome, self.policy())


def _refuse(flags: dict[str, Any], beside: str) -> None:
    """Any that was given, except those of the gate."""
    from kubectl_plugins.model.consent import Consent
    from kubectl_plugins.model.wording import flag_for

    if given := [
        name for name, value in flags.items() if value not in (None, False, ()) and name not in vars(Consent())
    ]:
        raise click.UsageError(f"{flag_for(given[0])} doesn't go with {beside}")


def _install(package: str, how: _How, asked: dict[str, Any]) -> int:
    from kubectl_plugins.actions.install.action import apply_install
    from kubectl_plugins.terminal.install import InstallConsole

    executor, console = how.start(InstallConsole, asked)
    doing = "Migrating {} in" if asked["migrate_stored_versions"] else "Installing {} into"
    doing, namespace = "Rolling back {} in" if how.rollback else doing, options.given_namespace()
    console.announce(f"{doing.format(without_credentials(package))} {executor.cluster.namespace}")
    with console.explaining_failure(executor):
        if how.rollback:
            from kubectl_plugins.actions.rollback.action import apply_rollback

            change = apply_rollback(executor, package, namespace, how.engine)
        else:
            change = apply_install(
                executor, package, namespace, how.engine, asked, needs_way_back=how.rollback_on_failure
            )
    console.print_change(change)
    if change.dry_run:
        return 0
    outcome = how.after_failure(executor, change, executor.wait(change, how.policy(), to_the_end=how.wait))
    console.print_outcome(change, outcome, waited=how.wait)
    return outcome.exit_code


def _diff(package: str, how: _How, asked: dict[str, Any]) -> int:
    from kubectl_plugins.actions.install.action import diff
    from kubectl_plugins.terminal.console import Console
    from kubectl_plugins.terminal.diff import print_diff

    executor, console = how.start(Console, asked)
    console.announce(f"Comparing {without_credentials(package)} in {executor.cluster.namespace}")
    with console.explaining_failure(executor):
        if how.rollback:
            from kubectl_plugins.actions.rollback.action import diff_rollback

            result = diff_rollback(executor.cluster, package, options.given_namespace(), how.engine)
        else:
            result = diff(executor.cluster, package, namespace=options.given_namespace(), engine=how.engine, **asked)
    print_diff(result, how.output)
    return result.state.exit_code


def _apply(paths: tuple[str, ...], kustomize: tuple[str, ...], how: _How, asked: dict[str, Any]) -> int:
    from kubectl_plugins.actions.apply.action import ApplyRequest, apply_manifests, diff_manifests
    from kubectl_plugins.model.finding import worst
    from kubectl_plugins.terminal.apply import ApplyConsole
    from kubectl_plugins.terminal.diff import print_diffs

    where = {name: asked.pop(name) for name in ("create_namespace", "reset_values", "reuse_values")}
    where["namespace"] = options.given_namespace()
    _refuse({**asked, "engine": how.engine}, "-f or -k: the manifests say what to install")
    sources, (executor, console) = (
        ApplyRequest(paths=paths, kustomize=kustomize, **where),
        how.start(ApplyConsole, asked),
    )
    console.announce(f"{'Comparing' if how.diff else 'Applying'} {', '.join((*paths, *kustomize))}")
    with console.explaining_failure(executor):
        if how.diff:
            print_diffs(diffs := diff_manifests(executor.cluster, sources), how.output)
            return worst(*(diff.state for diff in diffs)).exit_code
        applied = apply_manifests(
            executor, sources, how.policy, wait=how.wait, wait_for_resources=how.wait_for_resources
        )
    applied = replace(applied, members=[how.after_failure(executor, applied, member) for member in applied.members])
    console.print_result(applied)
    return applied.exit_code


def main() -> None:
    run(op_install)
