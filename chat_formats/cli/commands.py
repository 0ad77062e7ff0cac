"""One function for each command. It takes the parsed arguments, and returns the exit status."""

from argparse import Namespace

from attrs import astuple

import chat_formats
import peg
from chat_formats import ChatFormat, ChatParser, Delta, Message, Status
from chat_formats.cli import inputs
from chat_formats.cli.output import json_line, note, remarks, write
from chat_formats.models.aliases import OTHER_NAMES


def parse(arguments: Namespace) -> int:
    if arguments.jsonl:
        from chat_formats.cli import batch  # Its pool of processes is slow to import.

        return batch.run(arguments)
    if arguments.jobs is not None or arguments.field is not None:
        raise peg.Error("--jobs and --field need --jsonl")
    if isinstance(parser := inputs.read_parser(arguments), peg.Arena):
        return _show_events(parser, arguments) if arguments.stream else _show_tree(parser, arguments)
    message = (_show_deltas if arguments.stream else _show_message)(parser, arguments)
    if message.status is not Status.COMPLETE:
        note(f"warning: the reply is {message.status}")
    return 0


def _show_tree(arena: peg.Arena, arguments: Namespace) -> int:
    text = inputs.read_text(arguments.reply)
    result = arena.parse(text, partial=arguments.truncated)
    try:
        write(json_line(result.to_dict(), indent=2))
    except RecursionError:
        raise peg.Error("the tree is nested too deeply for JSON; --stream prints it as events") from None
    return _outcome(result.error, len(text) - result.end if result.ok else 0)


def _show_events(arena: peg.Arena, arguments: Namespace) -> int:
    def show(events: list[peg.Open | peg.Text | peg.Close]) -> None:
        write("".join(json_line({type(event).__name__.lower(): astuple(event)[0]}) for event in events))

    stream, length = arena.stream(), 0
    for piece in inputs.read_pieces(arguments.reply):
        show(stream.feed(piece))
        length += len(piece)
    show([] if arguments.truncated else stream.finish())
    return _outcome(stream.error, length - stream.end if stream.ok else 0)


def _outcome(error: peg.Failure | None, left: int) -> int:
    """Reports an arena's error, or the characters that it `left` unread, and returns the exit status."""
    if error:
        note(f"error: {error.splitlines()[0]}")
    elif left:
        note(f"warning: the last {left:,} characters were not read")
    return 1 if error else 0


def _show_message(parser: ChatParser, arguments: Namespace) -> Message:
    reply = inputs.read_text(arguments.reply)
    message = parser.parse(reply, id_seed=arguments.id_seed, truncated=arguments.truncated)
    write(json_line(message.to_openai() | remarks(message), indent=2))
    return message


def _show_deltas(parser: ChatParser, arguments: Namespace) -> Message:
    stream = parser.stream(id_seed=arguments.id_seed)
    for piece in inputs.read_pieces(arguments.reply):
        _write_deltas(stream.feed(piece))
    _write_deltas(stream.finish(arguments.truncated))
    if fields := remarks(stream.message):
        write(json_line(fields))
    return stream.message


def _write_deltas(deltas: list[Delta]) -> None:
    write("".join(json_line(delta.to_openai()) for delta in deltas))


def grammar(arguments: Namespace) -> int:
    made = inputs.read_grammar(arguments)
    for warning in made.warnings:
        note(f"warning: {warning}")
    for trigger in made.triggers:
        note(f"trigger {trigger.kind}: {json_line(trigger.value)}")
    write(made.text)
    return 0


def explain(arguments: Namespace) -> int:
    made, reply = inputs.read_grammar(arguments), inputs.read_text(arguments.reply)
    refusal, verdict = made.explain(reply), "the grammar accepts the reply"
    if refusal and made.accepts(reply.removesuffix("\n").removesuffix("\r")):
        refusal, verdict = None, f"{verdict}, without the line break that ends the file"
    write(f"{refusal or verdict}\n")
    return 1 if refusal else 0


def diff(arguments: Namespace) -> int:
    found = inputs.read_grammar_file(arguments.old).diff(inputs.read_grammar_file(arguments.new))
    write(f"{found}\n")
    return 1 if found else 0 if found.is_exact else 3


def export(arguments: Namespace) -> int:
    write(inputs.read_parser(arguments).to_json().decode() + "\n")
    return 0


def check(arguments: Namespace) -> int:
    if arguments.template is None:
        parser, has_faults = inputs.read_parser(arguments), False
    else:
        source = inputs.read_source(arguments)
        parser, has_faults = source.parser(), _show_findings(source.chat_format)
    found = chat_formats.check(parser, samples=arguments.samples, seed=arguments.seed)
    write(f"no counter-example in {arguments.samples:,} samples\n" if found is None else f"{found}\n")
    return 0 if found is None and not has_faults else 1


def _show_findings(chat_format: ChatFormat) -> bool:
    """Prints what would spoil a fine-tune with this template, and returns whether any of that is a fault."""
    from chat_formats.templates.rollouts.faults import findings  # The other commands seldom need templates.

    assert isinstance(chat_format, chat_formats.TemplateFormat)
    found = findings(chat_format)
    write("".join(f"{finding}\n" for finding in found))
    return any(finding.is_fault for finding in found)


def formats(arguments: Namespace) -> int:
    if arguments.template is None:
        rows = (f"{name:<18}{' '.join(OTHER_NAMES.get(name, ()))}" for name in chat_formats.names())
        write("".join(f"{row.rstrip()}\n" for row in rows))
    else:
        write(inputs.read_template(arguments.template).describe().rstrip("\n") + "\n")
    return 0


def serve(arguments: Namespace) -> int:
    from chat_formats.serve.command import run  # It needs an extra.

    run(
        arguments.upstream,
        arguments.host,
        arguments.port,
        announce=lambda address: write(f"{address}\n"),
        engine=arguments.engine,
        format=arguments.format if arguments.template is None else inputs.read_template(arguments.template),
        timeout=arguments.timeout,
    )
    return 0
