"""Named rules by which arguments and repairs can see what stands around a call.

A construct is built before the call and the reply that hold it, yet it often must look at what follows: a raw
value ends at `</parameter>` only if another argument or the end of the call comes next. So constructs refer
to the rules below by name, as in `p.ref(CALL_CLOSER)`, and `define_surroundings` defines them once the whole
reply is known. The examples are from Hermes's format.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from chat_formats.combinators.analysis import has_token, token_prefixes, trigger_prefixes
from peg import Builder, Parser

if TYPE_CHECKING:
    from chat_formats.combinators.calls import Call, Calls
    from chat_formats.combinators.reply import Reply

CALL_CLOSER = "call-closer"
"""A marker that closes a call or a row, such as `</tool_call>`. A single bracket does not count."""
NEXT_CALL = "next-call"
"""The beginning of another call in the same row, such as `<tool_call>`."""
AFTER_CALL = "after-call"
"""Any closer, even a single bracket, or the next call, or the end of the turn."""
CALL_MAY_END = "call-may-end"
"""Anything that can follow the arguments. It could also be text inside a string."""
CALL_ENDS = "call-ends"
"""What follows the arguments and hardly ever stands inside a string, such as a closing token."""
CALL_MARKUP = "call-markup"
"""A marker that opens or closes calls, and is more than punctuation."""
ENVELOPE_KEY = "call-member"
"""The key of a member that a JSON call has for itself, such as `"id":`."""
CALLS_CLOSED = "calls-closed"
"""A closer, or a marker that ends the message or the turn. The bare end of the input does not count."""
CALL_FINISHED = "call-finished"
"""Evidence that the model had finished a call: `CALLS_CLOSED` or, if calls have no closer, the next one."""


def define_surroundings(p: Builder, reply: Reply, stop: Parser) -> None:
    """Defines all the rules above for a reply. `stop` matches the strings that end a turn."""
    turn_end = stop | p.end()
    rules: dict[str, list[Parser]] = defaultdict(list)
    rules |= {CALL_CLOSER: [], NEXT_CALL: [], CALL_ENDS: [], ENVELOPE_KEY: []}  # Even if there are no calls.
    for calls in reply.calls:
        for call in calls.spellings:
            for name, alternatives in _around(p, calls, call, turn_end).items():
                rules[name] += alternatives
    message_ends = [token for marker in (reply.between, reply.end) for token in token_prefixes(marker.core)]
    rules[AFTER_CALL] += [p.ref(NEXT_CALL), turn_end]
    rules[CALL_MARKUP].append(p.ref(CALL_CLOSER))
    rules[CALL_MAY_END].append(turn_end)
    rules[CALLS_CLOSED] += [p.ref(CALL_CLOSER), stop, *message_ends]
    rules[CALL_FINISHED].append(p.ref(CALLS_CLOSED))
    for name, alternatives in rules.items():
        distinct = {alternative.node: alternative for alternative in alternatives}
        p.rule(name, p.choice(*distinct.values()))


def _around(p: Builder, calls: Calls, call: Call, turn_end: Parser) -> dict[str, list[Parser]]:
    """The alternatives that one spelling of a call adds to each rule."""
    closers, openers = [*call.close.closers, *calls.close.closers], trigger_prefixes(call.opener.core)
    comma, between = p.optional("," + p.pad()), calls.between.spaced
    if has_token(call.close.whole):
        closed = call.close.core
    else:
        closed = comma + p.sequence(*(closer + p.pad() for closer in closers))
    another = between + call.opener.core
    after_semicolon = p.optional(";" + p.pad()) + call.opener.core
    next_is_marked = calls.between or all(openers)
    return {
        CALL_CLOSER: [prefix for closer in closers for prefix in trigger_prefixes(closer) if prefix],
        NEXT_CALL: [between + p.choice(*(opener or p.eps() for opener in openers))] if next_is_marked else [],
        CALL_MARKUP: [*filter(None, trigger_prefixes(calls.opening) + openers)] if calls.marked else [],
        ENVELOPE_KEY: [call.envelope_key] if call.envelope_key else [],
        AFTER_CALL: closers,
        CALL_MAY_END: [*(comma + closer for closer in closers), another, after_semicolon],
        CALL_ENDS: [closed if has_token(closed) else closed + turn_end, another],
        CALLS_CLOSED: [closed + turn_end] if closers else [],
        # Where calls have a closer, a model that begins anew without it may have given the call up.
        CALL_FINISHED: [between + call.head] if next_is_marked and not call.close else [],
    }
