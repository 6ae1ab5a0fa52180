"""Tab completion in kubectl's protocol: the words come as arguments, the last being the one to complete."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import click

_NO_FILES, _FILES = ":4", ":0"  # cobra's directives
_FILE_OPTIONS = {"kubeconfig", "kuberc", "cache_dir", "certificate_authority", "client_certificate", "client_key"}
_FILE_METAVARS = {"FILE", "PATH", "DIR"}


def complete(root: click.Command, words: Sequence[str]) -> list[str]:
    *before, partial = words or [""]
    line = _Line(root)
    for word in before:
        line.read(word)
    flag, equals, value = partial.partition("=")
    param: click.Parameter | None
    if line.awaiting:
        param = line.awaiting
    elif equals and flag in line.options:
        param, partial = line.options[flag], value
    elif partial.startswith("-") and not line.only_arguments:
        return _answer(((name, option.help or "") for name, option in line.options.items()), partial)
    elif isinstance(line.command, click.Group):
        return _answer(
            ((name, subcommand.get_short_help_str()) for name, subcommand in line.command.commands.items()), partial
        )
    elif not (param := line.next_argument):
        return [_NO_FILES]
    if isinstance(param.type, click.Choice):
        return _answer(((str(choice), "") for choice in param.type.choices), partial)
    wants_path = param.name in _FILE_OPTIONS or param.metavar in _FILE_METAVARS or isinstance(param.type, click.Path)
    if wants_path or (partial.startswith((".", "/")) and isinstance(param, click.Argument)):
        return [_FILES]
    from kubectl_plugins.commands.candidates import candidates

    done, comma, partial = partial.rpartition(",")
    names = candidates(f"{root.name} {line.command.name}", param.name or "", line.given)
    return _answer(((done + comma + name, "") for name in names), done + comma + partial)


class _Line:
    """What the words so far say. click's own parser would run callbacks, some of which read files."""

    def __init__(self, command: click.Command) -> None:
        self.command = command
        self.given: dict[str, list[str]] = {}
        self.awaiting: click.Parameter | None = None
        self.only_arguments = False

    @property
    def options(self) -> dict[str, click.Option]:
        shown = (param for param in self.command.params if isinstance(param, click.Option) and not param.hidden)
        return {name: option for option in shown for name in (*option.opts, *option.secondary_opts)}

    @property
    def next_argument(self) -> click.Parameter | None:
        arguments = (param for param in self.command.params if isinstance(param, click.Argument))
        return next((argument for argument in arguments if argument.name not in self.given or argument.nargs < 0), None)

    def read(self, word: str) -> None:
        name, equals, value = word.partition("=")
        if self.awaiting:
            self._take(self.awaiting, word)
            self.awaiting = None
        elif word == "--":
            self.only_arguments = True
        elif word.startswith("-") and not self.only_arguments:
            option = self.options.get(name)
            if option and (equals or option.is_flag):
                self._take(option, value or "true")
            elif name not in ("--dry-run", "-v"):  # these two take a value only after `=`
                self.awaiting = option
        elif isinstance(self.command, click.Group):
            self.command = self.command.commands.get(word, self.command)
        elif argument := self.next_argument:
            self._take(argument, word)

    def _take(self, param: click.Parameter, value: str) -> None:
        self.given.setdefault(param.name or "", []).append(value)


def _answer(described: Iterable[tuple[str, str]], partial: str) -> list[str]:
    fitting = {name: text for name, text in described if name.startswith(partial) and name.isprintable()}
    return [*(f"{name}\t{text}" if text else name for name, text in sorted(fitting.items())), _NO_FILES]
