"""Cuts a grammar at its token terminals, since llguidance cannot have a token inside a regular expression.

The result has *steps*, which lead from one token to the next, and *texts*, which hold no tokens. `root ::=
[a-z]* <[1]> "x"` gives the steps `start: text0 <[1]> step_1` and `step_1: text1`, where the two texts are
`[a-z]*` and `"x"`.
"""

from peg import limits
from peg.base.expressions import (
    EMPTY,
    NEVER,
    Alt,
    Expr,
    Ref,
    Repeat,
    Rules,
    Seq,
    Token,
    alt,
    children,
    seq,
    walk,
)
from peg.errors import LimitError
from peg.gbnf.analysis import References, callees_first, shallow, users_of
from peg.gbnf.regular import Parts, Tails, cycles, tails_of, without_tail_recursion

_END = Ref("$end")  # No name in GBNF holds a dollar sign, so this one cannot collide.


def stretches(rules: Rules) -> tuple[Rules, Rules]:
    """The steps, which begin at `start`, and the texts, as rules without tokens or tail recursion.

    A token or the end follows each text, except next to a rule that both holds tokens and nests.
    """
    rules, references = shallow(rules)
    with_tokens = _reaching({name for name, body in rules.items() if _has_token(body)}, references)
    if not with_tokens:
        return {"start": Ref("root")}, without_tail_recursion(rules)
    linear = _RightLinear(rules, with_tokens, _nesting(rules, references, with_tokens))
    texts = without_tail_recursion(linear.rules | dict.fromkeys([_END.name, *linear.exits], EMPTY))
    to_exits, named = _texts_to_exits(texts, [_END.name, *linear.exits], [*linear.entries])
    names = {state: f"step_{place}" if place else "start" for place, state in enumerate(linear.entries)}

    def onward(exit: str | None) -> Expr:
        if exit not in linear.exits:
            return EMPTY
        leaf, then = linear.exits[exit]
        return seq(Ref(names[leaf.name]) if isinstance(leaf, Ref) else leaf, Ref(names[then.name]))

    steps = {
        names[state]: alt(*(seq(text, onward(exit)) for exit, text in to_exits[state].items()))
        for state in names
    }
    return steps, texts | named


def _has_token(expr: Expr) -> bool:
    return any(isinstance(part, Token) for part in walk(expr))


def _reaching(targets: set[str], references: References) -> set[str]:
    """The targets, and all the rules that use one of them, directly or not."""
    users, found = users_of(references), [*targets]
    reached = set(found)
    for name in found:
        found += (fresh := set(users[name]) - reached)
        reached |= fresh
    return reached


def _nesting(rules: Rules, references: References, with_tokens: set[str]) -> set[str]:
    """The rules with tokens that recurse other than by a tail call, so that no loop can replace them."""
    nesting: set[str] = set()
    for cycle in map(set, cycles(references)):
        for name in cycle & with_tokens:
            inner = (part for before in tails_of(rules[name], cycle).values() for part in walk(before))
            nesting |= {part.name for part in inner if isinstance(part, Ref)} & cycle
    return nesting


class _RightLinear:
    """Rewrites the rules that hold tokens so that each is some text, followed by another rule or an exit.

    An *exit* is a placeholder for a token, or for a rule that nests, together with the rule that goes on
    after it. `entries` names the rules at which a step begins.
    """

    def __init__(self, rules: Rules, with_tokens: set[str], nesting: set[str]) -> None:
        self._given, self._with_tokens, self._nesting = rules, with_tokens, nesting
        self.rules = {name: body for name, body in rules.items() if name not in with_tokens}
        self.exits: dict[str, tuple[Token | Ref, Ref]] = {}
        self._names: dict[object, Ref] = {}
        self._pending: list[tuple[Ref, Expr, Ref]] = []
        self.entries = {self._state(rules["root"], _END).name: None}
        for state, expr, then in self._pending:
            self.rules[state.name] = self._before(expr, then)

    def _state(self, expr: Expr, then: Ref) -> Ref:
        """A rule for the expression followed by `then`. Its body is written later, from the queue."""
        if (expr, then) not in self._names:
            if len(self._names) > limits.LLGUIDANCE_PARTS:
                raise LimitError(
                    f"cut at its tokens, the grammar needs more than {limits.LLGUIDANCE_PARTS:,} parts"
                )
            self._names[expr, then] = Ref(f"${len(self._names)}")
            self._pending.append((self._names[expr, then], expr, then))
        return self._names[expr, then]

    def _exit(self, leaf: Token | Ref, then: Ref) -> Ref:
        exit = self._names.setdefault(("exit", leaf, then), Ref(f"$exit{len(self._names)}"))
        self.exits[exit.name] = leaf, then
        self.entries |= dict.fromkeys(each.name for each in (leaf, then) if isinstance(each, Ref))
        return exit

    def _is_text(self, expr: Expr) -> bool:
        leaves = (part for part in walk(expr) if not children(part))
        return not any(
            isinstance(leaf, Token) or getattr(leaf, "name", None) in self._with_tokens for leaf in leaves
        )

    def _before(self, expr: Expr, then: Ref) -> Expr:
        """The right-linear form of an expression that is followed by `then`."""
        match expr:
            case _ if self._is_text(expr):
                return seq(expr, then)
            case Token():
                return self._exit(expr, then)
            case Ref(name) if name in self._nesting:
                return self._exit(self._state(self._given[name], _END), then)
            case Ref(name):
                return self._state(self._given[name], then)
            case Alt(options):
                return alt(*(self._before(option, then) for option in options))
            case Seq((first, *rest)):
                return self._before(first, self._state(seq(*rest), then))
        assert isinstance(expr, Repeat)
        fewer = Repeat(expr.item, max(expr.min - 1, 0), expr.max and expr.max - 1)
        again = self._before(expr.item, then if expr.max == 1 else self._state(fewer, then))
        return alt(again, NEVER if expr.min else then)


def _texts_to_exits(rules: Rules, exits: list[str], entries: list[str]) -> tuple[dict[str, Tails], Rules]:
    """For each entry, the text that leads to each exit. The second result has the rules for those texts."""
    references = {
        name: [part.name for part in walk(body) if isinstance(part, Ref)] for name, body in rules.items()
    }
    is_open, parts = _reaching(set(exits), references), Parts("$text")
    to_exits: dict[str, Tails] = {exit: {exit: EMPTY} for exit in exits}
    for name in callees_first(entries, references):
        if name in is_open and name not in to_exits:
            merged: Tails = {}
            for end, before in tails_of(rules[name], is_open).items():
                for exit, text in to_exits[end].items() if end else ():
                    merged[exit] = alt(merged.get(exit, NEVER), seq(before, text))
            to_exits[name] = {exit: parts.named(text) for exit, text in merged.items()}
    return to_exits, parts.rules
