"""kubectl op-groups"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Group, Names
from kubectl_plugins.commands.running import run

if TYPE_CHECKING:
    from kubectl_plugins.actions.groups.change import GroupAction
    from kubectl_plugins.engines.olm.groups.change import GroupChange


@click.group(
    "op-groups",
    cls=Group,
    examples=[
        ("List every group, with its targets and members", "kubectl op-groups list -A"),
        ("Fail a CI job if anything has drifted", "kubectl op-groups check -A"),
        ("Add a target, and wait until the operators work there", "kubectl op-groups set-targets -n db --add b --wait"),
    ],
)
@options.common_options
def op_groups() -> None:
    """See, check, change and repair OLM's OperatorGroups: who acts where, with which RBAC, and what has drifted."""


def _not_empty(_: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value == "":  # an unset shell variable must not stand for the default
        raise click.BadParameter("it is empty")
    return value


_name_argument = click.argument("name", required=False, callback=_not_empty)


def _changing_options(function: options.F) -> options.F:
    decorate: Any = options.stacked(
        click.option(
            "--wait", is_flag=True, help="Wait until status, copies, permissions and rollouts match the targets."
        ),
        options.timeout_option,
        options.duration_option("--grace", "30s", "How long a fault that OLM won't repair must stand to end the wait."),
        options.duration_option(
            "--stable-for", "10s", "How long to watch operators that lost cluster-wide permissions."
        ),
        options.accept_data_loss_option,
        options.backup_option,
        options.yes_option,
        options.dry_run_option,
        options.output_option("json", "yaml"),
        options.common_options,
    )
    return decorate(function)  # type: ignore[no-any-return]


@op_groups.command(
    "list",
    short_help="List groups, or the operators that act on a namespace.",
    examples=[
        ("List every group", "kubectl op-groups list -A"),
        ("See which operators act on a namespace", "kubectl op-groups list --for-namespace team-a"),
    ],
)
@options.all_namespaces_option
@click.option("--for-namespace", metavar="NS", callback=_not_empty, help="List the operators that act on NS instead.")
@options.dumps_option
@options.output_option("json", "yaml", "wide", "name")
@options.no_headers_option
@options.common_options
def list_(
    *, all_namespaces: bool, for_namespace: str | None, dumps: Sequence[str], output: str | None, no_headers: bool
) -> None:
    """List each group's mode, targets, members and number of problems. A listing exits 0."""
    from kubectl_plugins.actions.groups.check import check_groups, operators_acting_on
    from kubectl_plugins.terminal.groups.listing import print_actors, print_groups

    source = options.source(dumps)
    if for_namespace:
        print_actors(*operators_acting_on(source, for_namespace), for_namespace, output, no_headers=no_headers)
    else:
        print_groups(check_groups(source, all_namespaces=all_namespaces), output, no_headers=no_headers)


@op_groups.command(
    short_help="Show a group's targets, members, copies and permissions.",
    examples=[
        ("Describe the namespace's group", "kubectl op-groups describe -n db"),
        ("Get every namespace's copies and permissions", "kubectl op-groups describe -n db -o json"),
    ],
)
@_name_argument
@options.dumps_option
@options.output_option("json", "yaml")
@options.common_options
def describe(name: str | None, *, dumps: Sequence[str], output: str | None) -> None:
    """Show a group: its verdict, targets, members, APIs, and each operator's copies and permissions by namespace.

    NAME defaults to the namespace's group. It exits 0 whatever it finds; `check` is the one to gate on.
    """
    from kubectl_plugins.actions.groups.check import describe_group
    from kubectl_plugins.terminal.groups.describe import print_description

    print_description(describe_group(options.source(dumps), name), output)


@op_groups.command(
    short_help="Find faults and drift; exits 3 if there is any.",
    examples=[
        ("Check every group", "kubectl op-groups check -A"),
        ("Check with no cluster", "kubectl op-groups check -f must-gather/ --allow-partial"),
    ],
)
@options.all_namespaces_option
@click.option("--deep", is_flag=True, help="Compare each copied CSV with its source. It fetches all their bodies.")
@click.option("--allow-partial", is_flag=True, help="Don't exit 1 for a check that couldn't run.")
@options.dumps_option
@options.output_option("json", "yaml")
@options.common_options
def check(*, all_namespaces: bool, deep: bool, allow_partial: bool, dumps: Sequence[str], output: str | None) -> int:
    """Find every fault and drift, and say which of them OLM will repair by itself. It never writes.

    It exits 3 on a warning or an error, else 1 if a check couldn't run, else 0.
    """
    from kubectl_plugins.actions.groups.check import check_groups
    from kubectl_plugins.terminal.groups.describe import print_check

    report = check_groups(options.source(dumps), all_namespaces=all_namespaces, deep=deep)
    state = report.state(allow_partial=allow_partial)
    print_check(report, state, output)
    return state.exit_code


@op_groups.command(
    "set-targets",
    short_help="Change which namespaces a group targets.",
    examples=[
        ("See what adding a target would do", "kubectl op-groups set-targets -n db --add team-b --dry-run"),
        ("Target namespaces by label", "kubectl op-groups set-targets -n db --selector 'team in (a,b)' --wait"),
        (
            "Narrow a global group, and delete the cluster-wide permissions",
            "kubectl op-groups set-targets -n db --target-namespaces team-a --wait --yes",
        ),
    ],
)
@_name_argument
@click.option("--add", type=Names(), metavar="NS", multiple=True, help="Add to the list of targets. Repeatable.")
@click.option("--remove", type=Names(), metavar="NS", multiple=True, help="Take off the list. Repeatable.")
@click.option("--target-namespaces", type=Names(), metavar="A,B", multiple=True, help="Target just these.")
@click.option("--selector", metavar="S", help="Target the namespaces whose labels match.")
@click.option("--watch-all-namespaces", is_flag=True, help="Target every namespace.")
@click.option("--force", is_flag=True, help="Go ahead even if it fails a member or collides with another group.")
@_changing_options
def set_targets(*, selector: str | None, watch_all_namespaces: bool, force: bool, **flags: Any) -> int:
    """Change a group's targets, after showing the effect. The group's operators restart.

    With --wait it also offers to delete the cluster-wide permissions that OLM leaves behind when a global group is
    narrowed. It exits 1 if refused, 3 if something is left that OLM won't repair, and 4 if time ran out.
    """
    from kubectl_plugins.engines.olm.groups.set_targets import TargetOptions

    add, remove, names = (
        tuple(dict.fromkeys(name for names in flags.pop(flag) for name in names))
        for flag in ("add", "remove", "target_namespaces")
    )
    targets = TargetOptions(add, remove, names, selector, watch_all_namespaces)
    return _run("Setting the targets of", lambda group: group.set_targets(targets, force=force), **flags)


@op_groups.command(
    short_help="Have OLM reconcile where it lags, and delete what it left behind.",
    examples=[
        ("See what it would do", "kubectl op-groups repair -n db --dry-run"),
        ("Repair, and wait for the result", "kubectl op-groups repair -n db --wait"),
    ],
)
@_name_argument
@_changing_options
def repair(**flags: Any) -> int:
    """Have OLM reconcile where it lags, and delete the copies and promoted permissions that it left behind.

    It lists what it would do, asks, and saves what it deletes to a file. What needs a decision it explains and
    leaves, and then it exits 3.
    """
    return _run("Repairing", lambda group: group.repair(), **flags)


def _run(
    doing: str,
    action: Callable[[GroupAction], GroupChange],
    *,
    name: str | None,
    timeout: float,
    backup: str | None,
    accept_data_loss: bool,
    yes: bool,
    dry_run: Any,
    output: str | None,
    **waiting: Any,
) -> int:
    from kubectl_plugins.actions.groups.change import GroupAction
    from kubectl_plugins.model.codes import Refused
    from kubectl_plugins.model.consent import Consent
    from kubectl_plugins.terminal.groups.change import GroupConsole

    cluster = options.connected()
    console = GroupConsole(cluster, output, dry_run=dry_run, yes=yes)
    executor = options.executor_for(
        cluster, console, Consent(accept_data_loss=accept_data_loss), dry_run=dry_run, timeout=timeout, backup=backup
    )
    group = GroupAction(executor, name, None)
    console.announce(f"{doing} {f'OperatorGroup {name}' if name else 'the OperatorGroup'} in {group.namespace}")
    try:
        console.print_change(change := action(group))
    except Refused as refusal:
        result = group.refused(refusal)
    else:
        if change.dry_run:
            return 0
        result = group.finish(**waiting)
    console.print_result(result)
    return result.exit_code


def main() -> None:
    run(op_groups)
