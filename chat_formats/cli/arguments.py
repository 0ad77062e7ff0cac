"""The command's flags and help."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from typing import NoReturn

import peg
from chat_formats.cli import commands
from chat_formats.cli.inputs import STANDARD_INPUT
from chat_formats.cli.output import PROGRAM

_FILES = (
    "template",
    "parser",
    "schema",
    "grammar",
    "tools",
    "response_format",
    "prompt",
    "reply",
    "old",
    "new",
)
_TEMPLATE_HELP = "a chat template: a .jinja file, tokenizer_config.json, a model's folder or a GGUF file"


class _Flags(ArgumentParser):
    """Raises a `peg.Error` for a wrong flag, so that it is reported in one line like any other error."""

    def error(self, message: str) -> NoReturn:
        raise peg.Error(f"{message} (see '{self.prog} --help')")


def read_arguments(argv: Sequence[str] | None) -> Namespace:
    """Parses the command line. The result's `run` is the function of the chosen command."""
    arguments = _flags().parse_args(argv)
    piped = [name for name in _FILES if getattr(arguments, name, None) == STANDARD_INPUT]
    if len(piped) > 1:
        raise peg.Error(f"standard input cannot hold both the {piped[0]} and the {piped[1]}")
    return arguments


def _flags() -> ArgumentParser:
    top = _Flags(
        prog=PROGRAM,
        description="Parse a language model's replies, and write the GBNF grammars that constrain them.",
        epilog="Wherever a file is named, - is standard input.",
    )
    top.add_argument("--version", action="version", version=f"{PROGRAM} {peg.__version__}")
    each = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Callable[[Namespace], int], purpose: str) -> ArgumentParser:
        flags = each.add_parser(run.__name__, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        flags.set_defaults(run=run)
        return flags

    _add_parse(command(commands.parse, "print a reply as an OpenAI message, or as an arena's tree"))
    _add_grammar(command(commands.grammar, "print the GBNF grammar of a parser or a JSON Schema"))
    _add_explain(command(commands.explain, "say where and why a grammar refuses a reply"))
    _add_diff(command(commands.diff, "print a shortest text that a grammar gained, and one that it lost"))
    _add_sources(command(commands.export, "print a parser as a JSON document, which --parser reads"))
    _add_check(
        command(
            commands.check,
            "look for a reply on which a parser and its grammar disagree, and for a template's faults",
        )
    )
    formats = command(commands.formats, "list the formats and aliases, or show what a template derives")
    formats.add_argument("--template", metavar="FILE", help=_TEMPLATE_HELP)
    _add_serve(command(commands.serve, "serve the APIs of OpenAI and Anthropic in front of a model's server"))
    return top


def _add_sources(flags: ArgumentParser, of_grammar: bool = False) -> None:
    """Adds the flags that name a parser and its request. With `of_grammar`, a schema or GBNF will do too."""
    one_source = flags.add_argument_group("the source (one of)").add_mutually_exclusive_group(required=True)
    add = one_source.add_argument
    add("--format", metavar="NAME", help=f"a format's name or alias; '{PROGRAM} formats' lists them")
    add("--template", metavar="FILE", help=_TEMPLATE_HELP)
    add("--parser", metavar="FILE", help=f"a document from '{PROGRAM} export' or to_json()")
    if of_grammar:
        add("--schema", metavar="FILE", help="a JSON Schema")
        add("--grammar", metavar="FILE", help="GBNF text")
    add = flags.add_argument_group("the request (with --format or --template)").add_argument
    add("--tools", metavar="FILE", help="JSON: a list of tools, or a whole request")
    add("--tool-choice", metavar="CHOICE", help="auto (the default), none, required, or a tool's name")
    add("--parallel-tool-calls", action=BooleanOptionalAction, help="allow several calls (the default)")
    add("--response-format", metavar="FILE", help="JSON: a response_format, or the answer's JSON Schema")
    add("--prompt", metavar="FILE", help="the rendered prompt or its end, which may open reasoning")
    add(
        "--mend", action="store_true", default=None, help="repair a broken call that has one sensible reading"
    )


def _add_parse(flags: ArgumentParser) -> None:
    _add_sources(flags)
    _add_reply(flags)
    add = flags.add_argument
    add("--id-seed", metavar="SEED", help="make generated call ids repeatable")
    add("--truncated", action="store_true", help="the reply was cut off, as by a limit of tokens")
    mode = flags.add_mutually_exclusive_group().add_argument
    mode("--stream", action="store_true", help="print a delta a line, as the reply arrives")
    mode("--jsonl", action="store_true", help="read a reply a line: a JSON string, or an object with 'reply'")
    add("--field", metavar="KEY", help="with --jsonl, the key of the reply (default: reply, text or output)")
    add("--jobs", metavar="N", type=_count, help="with --jsonl, the number of processes (default: 1)")


def _add_grammar(flags: ArgumentParser) -> None:
    _add_sources(flags, of_grammar=True)
    add = flags.add_argument
    add("--lazy", action="store_true", help="the lazy grammar, of the calls alone")
    add("--any-order", action="store_true", help="with --schema, let keys come in any order")


def _add_explain(flags: ArgumentParser) -> None:
    _add_grammar(flags)
    _add_reply(flags)


def _add_diff(flags: ArgumentParser) -> None:
    flags.epilog = "The exit status is 0 if they take the same texts, 1 if not, and 3 if that was left open."
    for name in ("old", "new"):
        flags.add_argument(name, metavar=name.upper(), help="a file of GBNF, or a parser's JSON document")


def _add_reply(flags: ArgumentParser) -> None:
    flags.add_argument(
        "reply", metavar="REPLY", nargs="?", default=STANDARD_INPUT, help="a file (default: standard input)"
    )


def _add_check(flags: ArgumentParser) -> None:
    _add_sources(flags)
    add = flags.add_argument
    add("--samples", metavar="N", type=_count, default=200, help="replies to try (default: %(default)s)")
    add("--seed", metavar="N", type=int, default=0, help="the seed of the samples (default: %(default)s)")


def _add_serve(flags: ArgumentParser) -> None:
    flags.epilog = "Clients must send the key in PEG_API_KEY, if set. PEG_UPSTREAM_KEY goes to the upstream."
    add = flags.add_argument
    add("--upstream", metavar="URL", required=True, help="llama-server, or an OpenAI-compatible base URL")
    add("--engine", choices=("llama-server", "chat"), help="the upstream's API (default: ask it)")
    source = flags.add_mutually_exclusive_group().add_argument
    source(
        "--format", metavar="NAME", help="how replies are read (default: by the template or the model's id)"
    )
    source("--template", metavar="FILE", help=_TEMPLATE_HELP)
    add("--host", default="127.0.0.1", help="any but loopback needs PEG_API_KEY (default: %(default)s)")
    add("--port", metavar="N", type=_port, default=8400, help="0 takes a free one (default: %(default)s)")
    silence = "how long the upstream may stay silent (default: %(default)s)"
    add("--timeout", metavar="SECONDS", type=_count, default=600, help=silence)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise ArgumentTypeError(f"{text!r} is not a port, which is from 0 to 65535")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
