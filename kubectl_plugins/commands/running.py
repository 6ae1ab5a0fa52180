"""How every plugin starts and ends: signals, errors and exit codes."""

from __future__ import annotations

import gc
import os
import sys
import time
from typing import NoReturn

import click

from kubectl_plugins.support.errors import Error, Explained, InvalidRequest, TimedOut
from kubectl_plugins.support.signals import INTERRUPTED, SAME_INTERRUPT, interrupt, on_ending_signals
from kubectl_plugins.terminal.encoding import use_plain_marks_where_needed

STARTED = time.monotonic()
_CLOSED_PIPE = 141  # as if SIGPIPE had ended us: never 0, for the job may be unfinished


def run(command: click.Command) -> NoReturn:
    """Runs a plugin. Its command returns the exit code, or None for 0."""
    use_plain_marks_where_needed()
    _interrupt_on_signals()
    gc.set_threshold(50_000)  # imports and lists make many objects and little garbage
    try:
        # krew installs one executable, so completion is the same program under another name.
        completing = os.path.basename(sys.argv[0]).startswith("kubectl_complete-")
        code = _complete(command) if completing else _invoke(command)
        sys.stdout.flush()
    except BrokenPipeError:
        code = _CLOSED_PIPE
    except KeyboardInterrupt:
        code = INTERRUPTED
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)  # an orderly exit would wait for abandoned requests, or free OpenSSL under them


def _complete(command: click.Command) -> int:
    from kubectl_plugins.commands.completion import complete

    print("\n".join(complete(command, sys.argv[1:])))
    return 0


def _invoke(command: click.Command) -> int:
    verbose, output = False, None
    try:
        with command.make_context(f"kubectl {command.name}", sys.argv[1:]) as context:
            _prepare_process()
            output = context.params.get("output")
            try:
                return int(command.invoke(context) or 0)
            finally:
                verbose = bool(context.meta.get("verbosity"))
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except Explained:
        return 1
    except BrokenPipeError:
        raise
    except Exception as error:
        if output == "junit":
            _report_as_a_case(f"kubectl {command.name}", error)
        return _explain(error, verbose)


def _report_as_a_case(command: str, error: Exception) -> None:
    """A pipeline that finds no report shows nothing, or an earlier run's."""
    from kubectl_plugins.terminal.junit import case_of_error, print_junit

    print_junit([case_of_error(command, str(error), error.fix if isinstance(error, Error) else "")])


def _prepare_process() -> None:
    """What only a process of our own may do, and the library never does."""
    from kubectl_plugins.cluster.lean import skip_unused_client_modules
    from kubectl_plugins.support.memory import spare_address_space
    from kubectl_plugins.support.private_folders import remove_abandoned_folders

    skip_unused_client_modules()
    spare_address_space()
    remove_abandoned_folders()


def _explain(error: Exception, verbose: bool) -> int:
    import traceback

    from kubectl_plugins.model.codes import Refused
    from kubectl_plugins.terminal import narration
    from kubectl_plugins.terminal.reports import finding_lines

    if isinstance(error, Refused):
        narration.lines(line for finding in error.findings for line in finding_lines(finding, sys.stderr))
        return 1
    if isinstance(error, Error):
        narration.failure(error.message, error.fix)
        if isinstance(error, InvalidRequest):
            return 2
        return 4 if isinstance(error, TimedOut) else 1
    if verbose:
        narration.LogLines().write("".join(traceback.format_exception(error)))
    narration.failure(f"unexpected {type(error).__name__}: {error}", "This is a bug. Add -v to see where it is.")
    return 1


def _interrupt_on_signals() -> None:
    """TERM and HUP end us as Ctrl-C does, so that what must be said or cleaned up still is."""
    last = -SAME_INTERRUPT

    def on_signal(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last >= SAME_INTERRUPT:
            last = time.monotonic()
            interrupt()

    on_ending_signals(on_signal)
