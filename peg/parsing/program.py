"""Compiles a definition to instructions, each when a parse first reaches it.

So a parser for hundreds of tools pays only for those that a reply calls, and no walk goes deep.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from peg.base import charset
from peg.base.shared import Shared
from peg.definition import nodes as n
from peg.definition.first_sets import ALL, END_OF_INPUT, SPACES, CharacterClasses, FirstSets
from peg.definition.graph import reachable, too_large_to_copy
from peg.definition.stand_ins import StandIns
from peg.parsing import instructions as ops
from peg.parsing import scanners
from peg.parsing.instructions import Continuation, Instruction, pending
from peg.parsing.lowering import Permutation, longest_match
from peg.parsing.patterns import Patterns
from peg.parsing.regex_runs import RegexRuns, not_followed_by
from peg.parsing.search import Search

_FAIL = Instruction(ops.FAIL)
RESUME = "after-failure"
"""The name of the rule, if any, with which `Machine.resume` reads on."""

_DISPATCH_ENTRIES = 512
_DISPATCH_HOPS = 16
_COMPARED_ROUTES = 128
_LARGE_NODE_COST = 8
_SEEN_THROUGH = (n.Epsilon, n.Only, n.Schema, n.Gbnf, n.Ac, n.Each)


class Program(Shared):
    """A definition compiled in two ways, which match the same text with the same tags.

    `stepwise` can stop anywhere for more input, and knows where and why a parse failed. `whole` needs all
    of the input, and is faster because it joins neighbouring nodes into single regexes.
    """

    def __init__(self, definition: n.Definition, stand_ins: StandIns, logs_rules: bool = False) -> None:
        self.definition = definition = _parser_side(stand_ins.apply(definition))
        self.logs_rules = logs_rules
        self.has_labels = any(isinstance(node, n.Label) for node in definition.nodes)
        self.stand_ins = stand_ins
        self.first_sets = FirstSets(definition, CharacterClasses.of(definition), tries_every_rule=logs_rules)
        self.large = too_large_to_copy(definition)
        self._scanners: dict[int, scanners.Scanner] = {}
        accept = Continuation(Instruction(ops.ACCEPT), ALL)
        stepwise = _Compiler(self, None)
        self.stepwise = stepwise.later(definition.root, accept)
        self.resumed = (
            stepwise.later(definition.rules[RESUME], accept) if RESUME in definition.rules else None
        )
        whole = _Compiler(self, RegexRuns(definition, self.first_sets, self.large))
        self.whole = whole.later(definition.root, accept)

    def scanner(self, index: int) -> scanners.Scanner:
        if index not in self._scanners:
            self._scanners[index] = self._new_scanner(self.definition.nodes[index])
        return self._scanners[index]

    def _new_scanner(self, node: n.Node) -> scanners.Scanner:
        match node:
            case n.Chars():
                return scanners.Run(node.members, node.min_count, node.max_count)
            case n.Space():
                return scanners.Run(SPACES, 0, None)
            case n.String():
                return scanners.StringBody(node)
            case n.Until(delimiters, child):
                inner = 0 if child is None else self.first_sets.of(child).before(ALL)
                initials = charset.of("".join(text[0] for text in delimiters))
                first = charset.union(self.first_sets.classes.characters(inner), initials)
                return Search(self.definition, node, first)
        return scanners.Run(charset.EVERYTHING, 1, 1)


def _parser_side(definition: n.Definition) -> n.Definition:
    """The definition without what only a grammar has, and without lookups if no `Has` node tests them."""
    nodes = definition.nodes
    asks = any(isinstance(node, n.Has) for node in nodes)

    def is_read(node: n.Node) -> bool:
        return not (isinstance(node, n.Only) and node.side == "grammar")

    def plain(node: n.Node) -> n.Node:
        if isinstance(node, n.Choice) or not is_read(node):
            read = tuple(child for child in n.children(node) if is_read(node) and is_read(nodes[child]))
            return n.Sequence(read) if len(read) == 1 else n.Choice(read)
        if isinstance(node, _SEEN_THROUGH) or (isinstance(node, n.Key | n.Scope) and not asks):
            return n.Sequence(n.children(node))
        return node

    return reachable([*map(plain, nodes)], definition.rules, definition.root)


class _Compiler:
    """Compiles backward: a node is given the instruction that follows it, and gives its own first one.

    Where the FIRST sets show that the next character leaves only one way, it opens no choice. That lets a
    stream release text early. With `regex_runs` it compiles `Program.whole`, and without `Program.stepwise`.
    """

    def __init__(self, program: Program, regex_runs: RegexRuns | None) -> None:
        self._program = program
        self._nodes = program.definition.nodes
        self._first_sets = program.first_sets
        self._regex_runs = regex_runs
        self._bodies: dict[tuple[int, int, bool], Instruction] = {}

    def later(self, index: int, then: Continuation) -> Instruction:
        return pending(lambda: self._node(index, then))

    def _node(self, index: int, then: Continuation) -> Instruction:
        node = self._nodes[index]
        if self._is_inline_sequence(index):
            return self._sequence([index], then)
        worth_it = not isinstance(node, (n.Literal, n.Ref, n.String, n.End, n.Cut))
        if self._regex_runs and worth_it and self._regex_runs.fits(index, then.in_lookahead):
            long_way = pending(lambda: self._called(index, then))
            return Instruction(
                ops.PATTERN, then.next, long_way, regex=self._regex_runs.compiled([index], then.in_lookahead)
            )
        return self._called(index, then)

    def _called(self, index: int, then: Continuation) -> Instruction:
        """A rule, or a large node with several uses, is compiled once and called. Any other is inlined."""
        node = self._nodes[index]
        if isinstance(node, n.Rule) or index in self._program.large:
            key = (index, then.follow, then.in_lookahead)
            if key not in self._bodies:
                self._bodies[key] = pending(lambda: self._body(index, then))
            name, cost = (node.name, 1) if isinstance(node, n.Rule) else ("", _LARGE_NODE_COST)
            return Instruction(ops.CALL, then.next, self._bodies[key], name, cost)
        return self._inline(index, then)

    def _body(self, index: int, then: Continuation) -> Instruction:
        node, leave = self._nodes[index], Instruction(ops.RETURN)
        if not (self._program.logs_rules and isinstance(node, n.Rule)):
            return self._inline(index, then._replace(next=leave))
        body = self._inline(index, then._replace(next=Instruction(ops.LOG_RULE, leave)))
        return Instruction(ops.LOG_RULE, body, text=node.name)

    def _inline(self, index: int, then: Continuation) -> Instruction:
        node = self._nodes[index]
        expected = () if then.in_lookahead else (index,)
        match node:
            case n.Literal(text):
                return Instruction(ops.LITERAL, then.next, text=text, number=len(text), expected=expected)
            case n.Chars(min_count=0) | n.Space():
                scan = Instruction(ops.SCAN, then.next, scanner=self._program.scanner(index))
                members = self._first_sets.of(index).consumes
                return self.dispatch(lambda bit: scan if members & bit else then.next)
            case n.Chars() | n.Any() | n.String() | n.Until():
                return Instruction(
                    ops.SCAN, then.next, scanner=self._program.scanner(index), expected=expected
                )
            case n.Choice(()):
                return _FAIL
            case n.Choice(children):
                return self._choice(children, then, expected)
            case n.Repetition():
                return self._repetition(node, then)
            case n.Regex():
                return longest_match(self, self._first_sets, node, then.next, expected)
            case n.AnyOrder():
                return Permutation(self, self._first_sets, node, then).first()
            case n.Label(_, child) if expected and not self._regex_runs:
                inside = self.later(child, then._replace(next=Instruction(ops.END_COUNT, then.next)))
                return Instruction(ops.LABEL, inside, number=child, expected=expected)
            case n.Tag(tag, child) if not then.in_lookahead:
                close = Instruction(ops.MARK, then.next, text=ops.CLOSE)
                return Instruction(ops.MARK, self.later(child, then._replace(next=close)), text=tag)
            case n.Cut() if not then.in_lookahead:
                return Instruction(ops.CUT, then.next)
            case n.Start() | n.End():
                return Instruction(
                    ops.START if isinstance(node, n.Start) else ops.END, then.next, expected=expected
                )
            case n.And(child):
                inside = self.later(
                    child, Continuation(Instruction(ops.REWIND, then.next), ALL, in_lookahead=True)
                )
                return Instruction(ops.CHOICE, inside, other=Instruction(ops.FAIL, expected=expected))
            case n.Not(child) if isinstance(self._nodes[child], n.End):
                refuse = Instruction(ops.FAIL, expected=expected)
                return self.dispatch(lambda bit: refuse if bit == END_OF_INPUT else then.next)
            case n.Not(child):
                refuse = Instruction(ops.REWIND, Instruction(ops.FAIL, expected=expected))
                return Instruction(
                    ops.CHOICE,
                    self.later(child, Continuation(refuse, ALL, in_lookahead=True)),
                    other=then.next,
                )
            case n.Atomic(child) | n.Key(child):
                close = Instruction(ops.LOOK_UP if isinstance(node, n.Key) else ops.COMMIT, then.next)
                return Instruction(
                    ops.CHOICE, self.later(child, Continuation(close, ALL, then.in_lookahead)), _FAIL
                )
            case n.Scope(child):
                close = Instruction(ops.END_SCOPE, then.next)
                return Instruction(ops.BEGIN_SCOPE, self.later(child, then._replace(next=close)))
            case n.Recall(child):
                close = Instruction(ops.END_RECALL, then.next)
                return Instruction(ops.BEGIN_RECALL, self.later(child, then._replace(next=close)))
            case n.Behind(child):
                regex = re.compile(Patterns(self._program.definition).of(child))
                return Instruction(ops.BEHIND, then.next, _FAIL, regex=(regex, (), 0, False))
            case n.CutOff():
                return Instruction(ops.END, then.next, number=1)
            case n.Has(label):
                return Instruction(ops.HAS, then.next, _FAIL, label)
            case n.Json(child) if self._regex_runs:
                slowly, first = self.later(child, then), self._first_sets.of(child).consumes
                crossing = Instruction(ops.JSON, then.next, slowly)
                return self.dispatch(lambda bit: crossing if first & bit else slowly)
            case n.Verbatim(child):
                return self.later(child, then._replace(in_lookahead=True))
        return self._sequence(self._program.definition.inside(index), then)

    def _as_regex(self, run: Sequence[int], then: Continuation) -> Instruction:
        assert self._regex_runs
        long_way = pending(lambda: self._chain([[index] for index in run], then))
        return Instruction(
            ops.PATTERN, then.next, long_way, regex=self._regex_runs.compiled(run, then.in_lookahead)
        )

    def _is_inline_sequence(self, index: int) -> bool:
        return isinstance(self._nodes[index], n.Sequence) and index not in self._program.large

    def _flat(self, children: Sequence[int]) -> Iterator[int]:
        for child in children:
            yield from (
                self._flat(n.children(self._nodes[child])) if self._is_inline_sequence(child) else [child]
            )

    def _sequence(self, children: Sequence[int], then: Continuation) -> Instruction:
        children = [*self._flat(children)]
        runs = (
            self._regex_runs.runs(children, then.in_lookahead)
            if self._regex_runs
            else [[child] for child in children]
        )
        return self._chain(runs, then)

    def _chain(self, runs: Sequence[Sequence[int]], then: Continuation) -> Instruction:
        for run in reversed(runs):
            follow = then.follow
            for child in reversed(run):
                follow = self._first_sets.of(child).before(follow)
            then = Continuation(self._run_later(run, then), follow, then.in_lookahead)
        return then.next

    def _run_later(self, run: Sequence[int], then: Continuation) -> Instruction:
        return self.later(run[0], then) if len(run) == 1 else pending(lambda: self._as_regex(run, then))

    def attempt(self, index: int, then: Continuation, otherwise: Instruction) -> Instruction:
        """An alternative that leads to `otherwise` if it fails. Its choice closes once it cannot fail."""
        parts = [*self._flat([index])]
        cuts = (place for place, part in enumerate(parts) if isinstance(self._nodes[part], n.Cut))
        split = len(parts) if then.in_lookahead else next(cuts, len(parts))
        while split and self._first_sets.of(parts[split - 1]).never_fails:
            split -= 1
        tried = pending(
            lambda: self._try(parts[:split], self._sequence(parts[split:], then), otherwise, then)
        )
        run = self._regex_runs.runs(parts, then.in_lookahead)[0] if self._regex_runs and parts else []
        if self._regex_runs and len(run) >= split > 0 and self._regex_runs.fits(run[0], then.in_lookahead):
            rest = self._sequence(parts[len(run) :], then)
            return Instruction(
                ops.PATTERN, rest, tried, regex=self._regex_runs.compiled(run, then.in_lookahead)
            )
        return tried

    def _last_attempt(self, index: int, then: Continuation, failed: Instruction) -> Instruction:
        """The last alternative needs no choice. If its first literal is missing, `failed` names them all."""
        first, *rest = [*self._flat([index])] or [index]
        if self._regex_runs or not isinstance(word := self._nodes[first], n.Literal):
            return self.later(index, then)
        return Instruction(ops.LITERAL, self._sequence(rest, then), failed, word.literal, len(word.literal))

    def _try(
        self, test: list[int], rest: Instruction, otherwise: Instruction, then: Continuation
    ) -> Instruction:
        """Match the nodes of `test` and go on at `rest`, or else go back and on at `otherwise`."""
        first = self._nodes[test[0]] if test else None
        if isinstance(first, n.Literal) and len(test) == 1:
            failed = Instruction(ops.NOTE, otherwise, expected=() if then.in_lookahead else (*test,))
            return Instruction(ops.LITERAL, rest, failed, first.literal, len(first.literal))
        inside = self._sequence(test, Continuation(Instruction(ops.COMMIT, rest), ALL, then.in_lookahead))
        tried = Instruction(ops.CHOICE, inside, otherwise)
        # A label that is missing is no reason to open a choice.
        return Instruction(ops.HAS, tried, otherwise, first.label) if isinstance(first, n.Has) else tried

    def _choice(self, options: Sequence[int], then: Continuation, expected: tuple[int, ...]) -> Instruction:
        @cache
        def attempt(candidates: tuple[int, ...]) -> Instruction:
            return starting_at(candidates, 0)

        def starting_at(candidates: tuple[int, ...], place: int) -> Instruction:
            if not candidates:
                return Instruction(ops.FAIL, expected=expected)
            if place == len(candidates) - 1:
                return self._last_attempt(candidates[place], then, attempt(()))
            return pending(lambda: self.attempt(candidates[place], then, starting_at(candidates, place + 1)))

        def route(bit: int) -> Instruction:
            candidates: list[int] = []
            for index in options:
                first = self._first_sets.of(index)
                if first.before(ALL) & bit:
                    candidates.append(index)
                    if first.never_fails:
                        break
            # A last resort that leads nowhere is no reason to keep the choice open.
            while len(candidates) > 1 and not self._first_sets.of(candidates[-1]).before(then.follow) & bit:
                candidates.pop()
            return attempt(tuple(candidates))

        return self.dispatch(route)

    def _optional(self, child: int, again: Continuation, leave: Continuation) -> Instruction:
        """Match `child` and go on at `again`, or else go on at `leave`."""
        first = self._first_sets.of(child)
        enter = self.later(child, again)
        try_it = pending(lambda: self.attempt(child, again, leave.next))
        dead_end = Instruction(ops.NOTE, leave.next, expected=() if leave.in_lookahead else (child,))

        def route(bit: int) -> Instruction:
            if first.before(ALL) & bit:
                return try_it if leave.follow & bit and not first.never_fails else enter
            return leave.next if leave.follow & bit else dead_end

        return self.dispatch(route)

    def _round(self, child: int, again: Continuation, leave: Continuation) -> Instruction:
        """The head of a loop. For whole input, `([a-z]+ / escape)*` goes round only for an escape."""
        head = self._optional(child, again, leave)
        choice = self._nodes[child]
        first = self._nodes[choice.children[0]] if isinstance(choice, n.Choice) and choice.children else None
        if self._regex_runs and isinstance(first, n.Chars) and first.min_count == 1:
            return Instruction(ops.SCAN, head, scanner=scanners.Run(first.members, 0, None))
        return head

    def dispatch(self, route: Callable[[int], Instruction]) -> Instruction:
        """Go on where `route` says for the next character. It is asked once for each character."""
        table: dict[str, Instruction] = {}

        def find(char: str, hops: int) -> Instruction:
            target = route(self._first_sets.classes.bit(char))
            if target.op == ops.PENDING:
                target.resolve()
            if target.op == ops.DISPATCH and hops < _DISPATCH_HOPS:  # The same character decides there.
                target = target.find(char, hops + 1)
            if len(table) < _DISPATCH_ENTRIES:
                table[char] = target
            return target

        @cache
        def split(own: int) -> tuple[Instruction, str]:
            target = route(own)
            alike = (bit for bit in self._first_sets.classes.bits[:_COMPARED_ROUTES] if route(bit) is target)
            return target, not_followed_by(self._first_sets, ~(own | sum(alike)))

        return Instruction(
            ops.DISPATCH,
            routes=table,
            find=find,
            split=lambda char: split(self._first_sets.classes.bit(char)),
        )

    def _repetition(self, node: n.Repetition, then: Continuation) -> Instruction:
        child, least, most = node.child, node.min_count, node.max_count
        if (least, most) == (0, 1):
            return self._optional(child, then, then)
        follow = then.follow | self._first_sets.of(child).consumes
        if most is None and least <= 1:
            again: Continuation = Continuation(
                pending(lambda: self._round(child, again, then)), follow, then.in_lookahead
            )
            return self.later(child, again) if least else again.next
        count = Instruction(ops.COUNT, number=1)
        again = Continuation(count, follow, then.in_lookahead)
        leave = then._replace(next=Instruction(ops.END_COUNT, then.next))
        required, allowed = self.later(child, again), self._optional(child, again, leave)
        count.after = lambda done: required if done < least else leave.next if done == most else allowed
        return Instruction(ops.BEGIN_COUNT, count)
