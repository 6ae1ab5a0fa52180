"""The options that the plugins share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kubectl_plugins._version import __version__
from kubectl_plugins.commands.parsing import ConnectionOption, Duration
from kubectl_plugins.commands.running import STARTED
from kubectl_plugins.engines.api.registry import ENGINES

if TYPE_CHECKING:
    from kubectl_plugins.actions.runtime.executor import Executor
    from kubectl_plugins.actions.runtime.observer import Observer
    from kubectl_plugins.actions.runtime.timeout import Timeout
    from kubectl_plugins.cluster.client import Cluster
    from kubectl_plugins.cluster.gathering import Source
    from kubectl_plugins.model.consent import Consent

F = TypeVar("F", bound=Callable[..., Any])

_CONNECTION_FLAGS: list[tuple[list[str], dict[str, Any]]] = [
    *(([f"--{name}"], {}) for name in ("kubeconfig", "context", "cluster", "user")),
    (["-s", "--server"], {}),
    (["--as", "as_user"], {}),
    (["--as-group", "as_groups"], {"multiple": True}),
    (["--as-user-extra"], {"multiple": True}),
    *(([f"--{name}"], {}) for name in ("kuberc", "cache-dir")),
    *(([f"--{name}"], {}) for name in ("as-uid", "token", "username", "password", "client-certificate", "client-key")),
    *(([f"--{name}"], {}) for name in ("certificate-authority", "tls-server-name", "proxy-url")),
    (["--insecure-skip-tls-verify"], {"is_flag": True}),
    (["--disable-compression"], {"is_flag": True}),
    (["--request-timeout"], {"type": Duration(bare_seconds=True)}),
]


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    # `meta` is shared with subcommands, so a flag counts wherever it stands.
    if value:
        context.meta.setdefault("connection", {})[option.name] = value


def _set_verbosity(context: click.Context, _: click.Parameter, level: int | None) -> None:
    if level and not context.meta.get("verbosity"):
        import logging

        from kubectl_plugins.terminal.narration import LogLines

        context.meta["verbosity"] = level
        logger = logging.getLogger("kubectl_plugins")
        logger.setLevel(logging.DEBUG)
        logger.addHandler(logging.StreamHandler(LogLines()))


def stacked(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def common_options(function: F) -> F:
    """kubectl's connection flags, `-n`, `-v` and `--plugin-version`. Put it on a group and on its subcommands."""
    remembered: dict[str, Any] = {"expose_value": False, "callback": _remember}
    decorate: Callable[[F], F] = stacked(
        click.option("-n", "--namespace", metavar="NS", help="The namespace [default: the context's].", **remembered),
        click.option(
            "-v",
            "--v",
            type=click.IntRange(0),
            metavar="LEVEL",
            expose_value=False,
            callback=_set_verbosity,
            help="Log each request, and show a bug's traceback.",
        ),
        click.version_option(__version__, "--plugin-version", message="%(version)s", help="Show the plugin's version."),
        *(click.option(*names, cls=ConnectionOption, **remembered, **extra) for names, extra in _CONNECTION_FLAGS),
    )
    return decorate(function)


def connection_flags() -> dict[str, Any]:
    """The connection flags that were given, as keywords for `connect`."""
    return dict(click.get_current_context().meta.get("connection", {}))


def connected() -> Cluster:
    from kubectl_plugins.cluster.client import connect

    return connect(**connection_flags())


def source(dumps: Sequence[str]) -> Source:
    """The files of `-f` if there are any, and else the cluster."""
    if not dumps:
        return connected()
    from kubectl_plugins.actions.status.dumps import load_dump
    from kubectl_plugins.terminal import narration

    return load_dump(*dumps, namespace=given_namespace(), on_skip=lambda why: narration.warning(f"skipped {why}"))


def given_namespace() -> str | None:
    return connection_flags().get("namespace")


def since_start(seconds: float) -> Timeout:
    """--timeout covers the whole command, its imports too."""
    from kubectl_plugins.actions.runtime.timeout import Timeout

    return Timeout(seconds, STARTED)


def executor_for(
    cluster: Cluster, console: Observer, consent: Consent, *, dry_run: Any, timeout: float, backup: str | None
) -> Executor:
    from kubectl_plugins.actions.runtime.executor import Executor

    return Executor(
        cluster, dry_run=dry_run, timeout=since_start(timeout), observer=console, backup=backup, consent=consent
    )


def given_timeout(*, otherwise: float) -> float:
    """For a job to which the default of --timeout doesn't apply."""
    context = click.get_current_context()
    is_default = context.get_parameter_source("timeout") is click.core.ParameterSource.DEFAULT
    return otherwise if is_default else float(context.params["timeout"])


def output_option(*formats: str) -> Callable[[F], F]:
    return click.option("-o", "--output", type=click.Choice(formats), help="The output format.")


def duration_option(name: str, default: str, help: str) -> Callable[[F], F]:
    return click.option(name, type=Duration(), default=default, metavar="D", show_default=True, help=help)


def timeout_option(function: F) -> F:
    return duration_option("--timeout", "5m", "Give up after this long; 0 checks once.")(function)


def wait_options(function: F) -> F:
    decorate: Callable[[F], F] = stacked(
        timeout_option,
        duration_option("--grace", "30s", "How long Stuck or NeedsApproval must stand to end the wait."),
        duration_option("--stable-for", "0s", "How long Ready must hold, with no restart."),
        click.option(
            "--fail-fast", is_flag=True, help="End the wait after --grace even if the cluster keeps retrying."
        ),
        click.option("--no-probe", is_flag=True, help="Go by API objects alone: read no logs, and call no webhook."),
    )
    return decorate(function)


dry_run_option = click.option(
    "--dry-run",
    type=click.Choice(["none", "client", "server"]),
    default="none",
    help="Write nothing, and show what would be written. Bare, it means client.",
)
backup_option = click.option(
    "--backup", metavar="PATH", help="Where to save what is deleted or overwritten [default: your state folder]."
)
accept_data_loss_option = click.option(
    "--accept-data-loss", is_flag=True, help="Go ahead although what may be lost cannot be seen or saved."
)
data_options = stacked(
    click.option("--delete-volumes", is_flag=True, help="Let claims, volumes and snapshots go, with their data."),
    click.option(
        "--finalizers",
        type=click.Choice(["run", "skip"]),
        help="Let the operator clean up after deleted resources, or keep what they stand for.",
    ),
    accept_data_loss_option,
    backup_option,
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Don't ask first. Needed off a terminal.")
all_namespaces_option = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
no_headers_option = click.option("--no-headers", is_flag=True, help="Print a table without its header.")
engine_option = click.option("--engine", type=click.Choice(list(ENGINES)), help="Use this engine [default: detected].")
dumps_option = click.option(
    "-f",
    "--filename",
    "dumps",
    multiple=True,
    metavar="PATH",
    help="Read this dump (a file, folder or archive, or - for stdin) instead of a cluster. Repeatable.",
)
