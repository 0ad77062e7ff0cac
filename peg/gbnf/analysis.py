"""Facts about rules: which refer to which, which can match the empty text, and whether any is left-recursive.

Only `outline` and `shallow` take expressions of any depth. The other functions recurse, as do all later
passes, so they must be given the result of `shallow`.
"""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from peg import limits
from peg.base.expressions import Alt, Expr, Outline, Ref, Repeat, Rules, Seq, Text, children
from peg.base.recursion import Recursive, unwind
from peg.errors import GrammarError, LimitError

_DEEPEST_BODY = 48

References = Mapping[str, Sequence[str]]
"""For each rule, the names of the rules that its body uses."""


class LeftRecursionError(GrammarError):
    def __init__(self, cycle: list[str]) -> None:
        super().__init__(cycle)
        self.cycle = cycle

    def __str__(self) -> str:
        path = self.cycle if len(self.cycle) < 10 else [*self.cycle[:4], "...", *self.cycle[-4:]]
        return f"rule '{self.cycle[0]}' is left-recursive: {' -> '.join(path)}"


class Analysis:
    """The facts that several passes need about the same rules. Left recursion is an error.

    Each rule that is used must be defined. `given` holds the rules as they came, and `bodies` their shallow
    form. `nullable` names those that can match the empty text. `leaves` has no references.
    """

    def __init__(self, rules: Rules, has_leading_bar: bool = False) -> None:
        self.given = rules
        self.has_leading_bar = has_leading_bar  # A line of their text began with `|`, outside parentheses.
        self.bodies, self.references = shallow(rules)
        self.nullable = rules_that(can_be_empty, self.bodies, self.references)
        self.entry_order = entry_order(self.bodies, self.nullable)
        outlines = [*map(outline, self.bodies.values())]
        self.leaves = [leaf for each in outlines for leaf in each.terminals]
        self.repeats = [repeat for each in outlines for repeat in each.repeats]


class Names:
    """Gives out rule names that are not yet taken."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._suffixes: dict[str, int] = {}

    def fresh(self, hint: str) -> str:
        name = hint
        while name in self._taken:
            self._suffixes[hint] = suffix = self._suffixes.get(hint, 1) + 1
            name = f"{hint}-{suffix}"
        self._taken.add(name)
        return name


def shallow(rules: Rules) -> tuple[Rules, References]:
    """Moves deeply nested parts to rules of their own, and returns all rules with their references."""
    result: Rules = {}
    references: dict[str, Sequence[str]] = {}
    names = Names(rules)
    pending = deque(rules.items())
    room = limits.GRAMMAR_PARTS

    def cut(expr: Expr, owner: str, depth: int) -> Recursive[Expr]:
        if not children(expr):
            return expr
        if depth == _DEEPEST_BODY - 1:
            pending.append((name := names.fresh(f"{owner.partition('-inner')[0]}-inner"), expr))
            return Ref(name)
        parts = []
        for child in children(expr):
            parts.append((yield cut(child, owner, depth + 1)))
        if isinstance(expr, Repeat):
            return Repeat(parts[0], expr.min, expr.max)
        return Seq(tuple(parts)) if isinstance(expr, Seq) else Alt(tuple(parts))

    while pending:
        name, body = pending.popleft()
        if (inside := outline(body)).is_deep:
            pending.appendleft((name, unwind(cut(body, name, 0))))
        else:
            result[name], references[name] = body, inside.references
            room -= inside.size
        if room < 0:
            raise _too_many_parts()
    return result, references


def outline(body: Expr) -> Outline:
    """What a body holds. That is worked out once and kept with the body, so most passes need not walk it."""
    if body.outline:
        return body.outline
    references: dict[str, None] = {}
    terminals: list[Expr] = []
    repeats: list[Repeat] = []
    levels, size, is_deep = [iter((body,))], 1, False
    while levels:
        for part in levels[-1]:
            if type(part) is Ref:
                references[part.name] = None
            elif type(part) is Text or not (inside := children(part)):
                terminals.append(part)
            else:
                if type(part) is Repeat:
                    repeats.append(part)
                if (size := size + len(inside)) > limits.GRAMMAR_PARTS:
                    raise _too_many_parts()
                is_deep = is_deep or len(levels) == _DEEPEST_BODY
                levels.append(iter(inside))
                break
        else:
            levels.pop()
    body.outline = Outline(tuple(references), tuple(terminals), tuple(repeats), size, is_deep)
    return body.outline


def _too_many_parts() -> LimitError:
    return LimitError(f"the grammar has more than {limits.GRAMMAR_PARTS:,} parts")


def references_of(rules: Rules) -> References:
    return {name: outline(body).references for name, body in rules.items()}


def in_reading_order(start: str, references: References) -> list[str]:
    """The rules that `start` reaches, in the order in which they are first used."""
    ordered: dict[str, None] = {}
    pending = [start]
    while pending:
        if (name := pending.pop()) not in ordered:
            ordered[name] = None
            pending += references[name][::-1]
    return list(ordered)


def used_early(order: Iterable[str], references: References) -> frozenset[str]:
    """The rules that are used before they are defined. With callees first, only a cycle has such rules."""
    defined: set[str] = set()
    early: set[str] = set()
    for name in order:
        if not defined.issuperset(references[name]):
            early.update(callee for callee in references[name] if callee not in defined)
        defined.add(name)
    return frozenset(early)


def callees_first(
    starts: Iterable[str], references: References, on_cycle: Callable[[list[str]], None] | None = None
) -> list[str]:
    """The rules that `starts` reach, each after those that it refers to, as far as cycles allow."""
    done: dict[str, None] = {}
    path: dict[str, None] = {}
    branches = [iter(starts)]
    while branches:
        for name in branches[-1]:
            if name not in done and name not in path:
                path[name] = None
                branches.append(iter(references[name]))
                break
            if on_cycle and name in path:
                names = list(path)
                on_cycle([*names[names.index(name) :], name])
        else:
            branches.pop()
            if path:
                done[path.popitem()[0]] = None
    return list(done)


def users_of(references: References) -> dict[str, list[str]]:
    """For each rule, the names of the rules that use it."""
    users: dict[str, list[str]] = {name: [] for name in references}
    for name, used in references.items():
        for callee in used:
            users[callee].append(name)
    return users


def rules_that(
    holds: Callable[[Expr, Container[str]], bool], rules: Rules, references: References
) -> set[str]:
    """The least fixed point: the smallest set of rules for each of which `holds(body, that set)` is true.

    With `can_be_empty` it gives the nullable rules. It is quickest if callees come before their users.
    """
    found: set[str] = set()
    for name, body in rules.items():
        if holds(body, found):
            found.add(name)
    if not found or found.isdisjoint(used_early(rules, references)):
        return found  # No rule was tried before one that it uses had been found.
    waiting: dict[str, list[str]] = {}
    pending = deque(name for name in rules if name not in found)
    queued = set(pending)
    tried: set[str] = set()
    while pending:
        queued.remove(name := pending.popleft())
        if holds(rules[name], found):
            found.add(name)
            woken = [user for user in waiting.pop(name, ()) if user not in found and user not in queued]
            pending.extend(woken)
            queued.update(woken)
        elif name not in tried:
            tried.add(name)
            for callee in references[name]:
                waiting.setdefault(callee, []).append(name)
    return found


def can_be_empty(expr: Expr, nullable: Container[str]) -> bool:
    if type(expr) is Ref:
        return expr.name in nullable
    if type(expr) is Text:
        return not expr.text
    if type(expr) is Repeat:
        return expr.min == 0 or can_be_empty(expr.item, nullable)
    is_choice = type(expr) is not Seq
    for child in children(expr):  # The first option that can be empty decides, or the first item that cannot.
        if can_be_empty(child, nullable) == is_choice:
            return is_choice
    return not is_choice


def first_references(expr: Expr, nullable: Container[str]) -> Iterator[str]:
    """The rules that an expression can enter before it has consumed anything."""
    if type(expr) is Ref:
        yield expr.name
    for child in children(expr):
        if type(child) is not Text:
            yield from first_references(child, nullable)
        if type(expr) is Seq and not can_be_empty(child, nullable):
            break


def entry_order(rules: Rules, nullable: Container[str]) -> list[str]:
    """All rules, each after those that it can enter without consuming text. Left recursion is an error."""

    def refuse(cycle: list[str]) -> None:
        raise LeftRecursionError(cycle)

    entered = {name: list(first_references(body, nullable)) for name, body in rules.items()}
    return callees_first(rules, entered, refuse)
