"""click, taught kubectl's spellings: `-o=json`, `--wait=false`, and a bare `--dry-run` or `-v`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from kubectl_plugins.support.durations import parse_duration

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class ConnectionOption(click.Option):
    """One of kubectl's connection flags, which --help lists apart."""


class SectionOption(click.Option):
    """One that --help lists under a heading of its own, such as an engine's name."""

    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = f"Options for {section}"


class Command(click.Command):
    """`examples` are pairs of a comment and a command line; they end --help."""

    def __init__(self, *args: Any, examples: Sequence[tuple[str, str]] = (), **kwargs: Any) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        kwargs["context_settings"] = settings | (kwargs.get("context_settings") or {})
        super().__init__(*args, **kwargs)
        self.examples = examples

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, self._respell(args))

    def _respell(self, words: list[str]) -> list[str]:
        options = {name: param for param in self.params if isinstance(param, click.Option) for name in param.opts}
        respelt: list[str] = []
        rest = words[::-1]
        while rest:
            word = rest.pop()
            name, equals, value = word.partition("=")
            option = options.get(name)
            if word == "--" or (isinstance(self, click.Group) and not word.startswith("-")):
                return [*respelt, word, *reversed(rest)]
            if option is None:
                respelt.append(word)
            elif option.is_flag:
                wanted = _BOOLEANS.get(value.lower())
                if wanted is None:
                    respelt.append(word)
                elif wanted:
                    respelt.append(name)
                else:
                    respelt += option.secondary_opts[:1]
            elif equals:
                respelt += [name, value]
            elif name == "--dry-run" and rest[-1:] not in (["none"], ["client"], ["server"]):
                respelt += [name, "client"]
            elif name == "--restore" and rest and rest[-1].startswith("-") and rest[-1] != "-":
                respelt.append(name)
            elif name in ("-v", "--v") and not (rest and rest[-1].isdecimal()):
                respelt += [name, "6"]
            else:
                respelt += [name, rest.pop()] if rest else [name]
        return respelt

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        params = self.get_params(ctx)
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)
        own = (param for param in params if isinstance(param, click.Option) and not isinstance(param, ConnectionOption))
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in own:
            if record := param.get_help_record(ctx):
                sections.setdefault(getattr(param, "section", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
        if shared := [max(param.opts, key=len) for param in params if isinstance(param, ConnectionOption)]:
            with formatter.section("Connection flags, as in kubectl"):
                # Non-breaking hyphens keep the wrapper from splitting a flag.
                text = click.wrap_text(" ".join(shared).replace("-", "\u2011"), formatter.width, "  ", "  ")
                formatter.write(text.replace("\u2011", "-") + "\n")

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            with formatter.section("Exit codes"):
                formatter.write_text(self.epilog)
        with formatter.section("Examples"):
            formatter.write("\n".join(f"  # {comment}\n  {line}\n" for comment, line in self.examples))


class Group(Command, click.Group):
    command_class = Command


class Duration(click.ParamType[float]):
    """Seconds. As in `kubectl wait`, a negative one means a week."""

    name = "duration"

    def __init__(self, *, bare_seconds: bool = False) -> None:
        self._bare_seconds = bare_seconds

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if self._bare_seconds and str(value).isdecimal():
            return float(value)
        try:
            seconds = parse_duration(value) if isinstance(value, str) else float(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        return 7 * 24 * 3600.0 if seconds < 0 else seconds


class Names(click.ParamType[list[str]]):
    name = "a,b"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        names = [name.strip() for name in value.split(",")] if isinstance(value, str) else list(value)
        if not all(names):
            self.fail(f'"{value}" has an empty name', param, ctx)
        return list(dict.fromkeys(names))


class Address(click.ParamType[tuple[str, int]]):
    """A host and a port to listen on. Without a host it is loopback, so that nothing is exposed unasked."""

    name = "address"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, int]:
        host, _, port = str(value).rpartition(":")
        if not (port.isascii() and port.isdecimal() and int(port) < 2**16):
            self.fail(f'"{value}" is not like 9797, 0.0.0.0:9797 or [::1]:9797', param, ctx)
        return host.removeprefix("[").removesuffix("]") or "127.0.0.1", int(port)
