"""kubectl op-dev"""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Command, Duration, SectionOption
from kubectl_plugins.commands.running import STARTED, run

if TYPE_CHECKING:
    from kubectl_plugins.dev.settings import Settings

_check_option = partial(click.option, cls=SectionOption, section="--check")
_ONLY_WITH_CHECK = ("against", "files", "seed", "timeout", "longest_pause", "accepted", "replay", "output")
_HAS_FLAGS_TO_SAVE = "op-dev.has-flags-to-save"
_NOT_WITH_CHECK = ("enforce_rbac", "debug", "take_over", "allow_second_copy", "resync")


class _TakesCommand(Command):
    """What follows `--` is the command. click alone couldn't tell its first word from DIR."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        pairs = zip(args[:cut], [*args[1:cut], ""], strict=False)
        words = [_with_value(word, then) for word, then in pairs]
        rest = super().parse_args(ctx, list(words))
        if not ctx.resilient_parsing:
            from kubectl_plugins.commands.dev_settings import SAVED_FLAGS

            ctx.meta[_HAS_FLAGS_TO_SAVE] = bool(_flags_given(list(SAVED_FLAGS.values())))
            if saved := self._saved_words(ctx):
                ctx.params.clear()
                rest = super().parse_args(ctx, [*saved, *words])
        ctx.params["command"] = args[cut + 1 :]
        return rest

    def _saved_words(self, ctx: click.Context) -> list[str]:
        """Those of the project's file that go with the command line."""
        from kubectl_plugins.commands.dev_settings import SAVED_FLAGS, SETTINGS_FILE, read_settings
        from kubectl_plugins.support.files import FileError

        root, left_out = ctx.params["root"], list(_NOT_WITH_CHECK if ctx.params["check"] else ())
        if options.connection_flags().keys() - {"namespace"}:
            left_out += ["sandbox", "webhooks"]
        saved = read_settings(root)
        words = [word for key in saved if SAVED_FLAGS[key] not in left_out for word in saved[key]]
        try:
            super().parse_args(click.Context(self), list(words))
        except click.UsageError as error:
            raise FileError(root / SETTINGS_FILE, error.format_message()) from None
        return words

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for option in self.params:
            if isinstance(option, click.Option) and option.name == "namespace":
                option.help = "Watch only this namespace [default: as its Deployment manifest says, or all]."
        super().format_options(ctx, formatter)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def _with_value(word: str, following: str) -> str:
    """A flag whose value is optional must not take DIR for it."""
    if word == "--debug" and not following.isdecimal():
        return "--debug=0"
    if word == "--samples" and (following.startswith("-") or not following or _is_a_project(Path(following))):
        return "--samples="
    return "--take-over=" if word == "--take-over" else word


def _is_a_project(folder: Path) -> bool:
    return any(any(folder.glob(sign)) for sign in ("go.mod", "watches.yaml", "config", "*.py", ".op-dev*"))


def _samples(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path and not os.path.exists(path):
        raise click.BadParameter(f"{path} does not exist")
    return path and os.path.realpath(path)


def _deployment(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name and not re.fullmatch(r"[a-z0-9-]+/[a-z0-9.-]+", name):
        raise click.BadParameter("write it as NAMESPACE/NAME")
    return name


def _variables(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all(pair.find("=") > 0 for pair in pairs):
        raise click.BadParameter("write it as NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def _words(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    import shlex

    try:
        return [word for text in texts for word in shlex.split(text)]
    except ValueError as error:
        raise click.BadParameter(str(error).lower()) from None


@click.command(
    "op-dev",
    cls=_TakesCommand,
    examples=[
        ("Try the operator in this folder, with no cluster", "kubectl op-dev --sandbox"),
        ("With its webhooks, its samples and a debugger", "kubectl op-dev --sandbox --webhooks --samples --debug"),
        ("Look for bugs, with no test code and no cluster", "kubectl op-dev --check"),
        ("See whether this release would restart users' Pods", "kubectl op-dev --check --against v1.4.0"),
        ("Stand in for the deployed copy", "kubectl op-dev --context staging --take-over --apply-crds"),
        ("Run anything else", "kubectl op-dev --context kind-dev --build 'cargo build' -- target/debug/operator"),
    ],
)
@click.argument(
    "root",
    help="The operator's folder [default: the current one].",
    metavar="[DIR]",
    default=".",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
)
@click.option("--reload/--no-reload", default=True, help="Reload on every change [default], or run once.")
@click.option("--sandbox", is_flag=True, help="Run against a private API server instead of a cluster.")
@click.option(
    "--webhooks/--no-webhooks",
    default=None,
    help="In the sandbox, call its webhooks [default: for Go, and with --check].",
)
@click.option("--enforce-rbac", is_flag=True, help="Run it as its own ServiceAccount.")
@click.option(
    "--samples",
    metavar="[PATH]",
    callback=_samples,
    help="Apply these once it is up, and when one is saved [default: config/samples].",
)
@click.option(
    "--debug",
    type=click.IntRange(0, 65535),
    metavar="[=PORT]",
    help="Run Go under Delve (2345), or kopf under debugpy (5678).",
)
@click.option("--type", type=click.Choice(["go", "ansible", "helm", "kopf"]), help="[default: detected]")
@click.option("--build", metavar="CMD", help="Run this shell command before each start.")
@click.option("--args", "arguments", metavar="FLAGS", multiple=True, callback=_words, help="Flags for the operator.")
@click.option("--env", "environment", metavar="K=V", multiple=True, callback=_variables, help="Set a variable for it.")
@click.option("--ignore", metavar="PATTERN", multiple=True, help="Don't watch this; written as in .gitignore.")
@click.option(
    "--watch-path",
    "watch_paths",
    metavar="PATH",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="Watch this too, even if it is ignored.",
)
@click.option("--poll", is_flag=True, help="Look for changes at intervals, as a shared folder needs.")
@options.duration_option("--debounce", "50ms", "How long files must rest before a reload.")
@options.duration_option("--grace", "10s", "How long the operator may take to stop before it is killed.")
@click.option("--apply-crds", is_flag=True, help="Apply the project's CRDs, at the start and when they change.")
@click.option(
    "--take-over",
    metavar="[=NAMESPACE/NAME]",
    callback=_deployment,
    help="Scale the cluster's copy down until op-dev exits.",
)
@click.option("--allow-second-copy", is_flag=True, help="Run beside the cluster's copy.")
@click.option(
    "--resync",
    type=click.Choice(["all", "defer", "skip"]),
    help="At an Ansible operator's start, run unchanged resources at once, later, or not at all "
    "[default: later, or as preserveStatus says].",
)
@click.option(
    "-y", "--yes", is_flag=True, help="Apply samples, and suspend a taken-over copy's webhooks, without asking."
)
@click.option("-A", "--all-namespaces", is_flag=True, help="Watch all namespaces, whatever the Deployment says.")
@options.common_options
@_check_option("--check", is_flag=True, help="Look for bugs in a sandbox, and exit 3 if there is one.")
@_check_option("--against", metavar="REV", help="Instead, see what an upgrade from this git revision does.")
@_check_option(
    "-f",
    "--filename",
    "files",
    metavar="FILE",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Start from these resources [default: config/samples]. Repeatable.",
)
@_check_option("--seed", type=int, default=1, metavar="N", show_default=True, help="Decides the order of the cases.")
@_check_option("--timeout", type=Duration(), default="10m", metavar="D", show_default=True, help="End after this long.")
@_check_option(
    "--patience",
    "longest_pause",
    type=Duration(),
    default="10s",
    metavar="D",
    show_default=True,
    help="The longest that it pauses in its work.",
)
@_check_option(
    "--accepted",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Findings that are no bugs [default: .op-dev-accepted.yaml].",
)
@_check_option("--replay", metavar="CASE", help="Run one case, as a report names it.")
@_check_option("-o", "--output", type=click.Choice(["json", "yaml", "junit"]), help="The report's format.")
def op_dev(check: bool, **given: Any) -> int:
    """Run a Go, Ansible, Helm or kopf operator from its source, and reload it on every save.

    With --check, look for its bugs instead. That exits 0 if it finds none, 3 if it does, and 4 if it cannot tell.
    """
    from kubectl_plugins.dev.running import develop
    from kubectl_plugins.dev.settings import SAMPLES, Settings

    connection = options.connection_flags()
    of_check = {name: given.pop(name) for name in _ONLY_WITH_CHECK}
    if misplaced := _flags_given(_NOT_WITH_CHECK if check else _ONLY_WITH_CHECK):
        raise click.UsageError(f"{misplaced[0]} {'does not go' if check else 'goes only'} with --check")
    how_to_save = _how_to_save(given)
    samples = None if given["samples"] is None else Path(given["samples"] or given["root"] / SAMPLES)
    given |= {"samples": samples, "sandbox": given["sandbox"] or check, "resync": given["resync"] or "auto"}
    given |= {"take_over": given["take_over"] is not None, "named_copy": given["take_over"] or ""}
    contradictions = {
        "--check always uses a sandbox, and takes no connection flag and no -n": check and connection,
        "--timeout and --patience must be at least a second": min(of_check["timeout"], of_check["longest_pause"]) < 1,
        "--against is empty": of_check["against"] == "",
        "--webhooks needs --sandbox, since a cluster cannot reach your machine": given["webhooks"]
        and not given["sandbox"],
        "--sandbox takes no connection flag; for the operator's own account, use --enforce-rbac": given["sandbox"]
        and connection.keys() - {"namespace"},
        "choose one of --take-over and --allow-second-copy": given["take_over"] and given["allow_second_copy"],
        "choose one of -n and -A": given["all_namespaces"] and "namespace" in connection,
        "a COMMAND goes without --type and --args": given["command"] and (given["type"] or given["arguments"]),
    }
    for message, holds in contradictions.items():
        if holds:
            raise click.UsageError(message)
    settings = Settings(**given, connection=connection, how_to_save=how_to_save)
    return _check(settings, webhooks=settings.webhooks, **of_check) if check else develop(settings, _Narrator())


def _how_to_save(given: dict[str, Any]) -> str:
    from kubectl_plugins.commands.dev_settings import SETTINGS_FILE, as_settings

    if not click.get_current_context().meta.get(_HAS_FLAGS_TO_SAVE):
        return ""
    lines = (f"  {line}" for line in as_settings(given, given["root"]).splitlines())
    return "\n".join([f"To keep these flags for everyone, put this into {SETTINGS_FILE}:", *lines])


def _flags_given(names: Sequence[str]) -> list[str]:
    context = click.get_current_context()
    given = (name for name in names if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT)
    flags = {param.name: max(param.opts, key=len) for param in context.command.params}
    return [flags[name] for name in given]


def _check(settings: Settings, *, timeout: float, output: str | None, **asked: Any) -> int:
    from kubectl_plugins.dev.check.action import check
    from kubectl_plugins.dev.check.options import CheckOptions
    from kubectl_plugins.terminal.check import print_check_report

    report = check(settings, CheckOptions(deadline=STARTED + timeout, **asked), _Narrator())
    print_check_report(report, output)
    return report.exit_code


class _Narrator:
    """Losing the terminal or the pipe ends the run, but must not get in the way of cleaning up."""

    def __init__(self) -> None:
        from kubectl_plugins.terminal import narration

        self._narration = narration

    def note(self, message: str) -> None:
        self._say(self._narration.note, message)

    def action(self, message: str) -> None:
        self._say(self._narration.action, message)

    def success(self, message: str) -> None:
        self._say(self._narration.success, message)

    def warning(self, message: str, fix: str = "") -> None:
        self._say(self._narration.warning, message)
        if fix:
            self.note(fix)

    def failure(self, message: str, fix: str = "") -> None:
        self._say(self._narration.failure, message, fix)

    def ask(self, question: str) -> bool | None:
        return self._narration.ask(question) if self._narration.can_ask() else None

    def _say(self, write: Callable[..., None], *texts: str) -> None:
        try:
            write(*texts)
        except OSError:
            signal.raise_signal(signal.SIGTERM)


def main() -> NoReturn:
    run(op_dev)
