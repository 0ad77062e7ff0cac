"""A GBNF grammar, with what a sampler needs to run it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

from attrs import field, frozen

from peg.base import charset
from peg.base.collector import collector_paused
from peg.base.expressions import NEVER, Chars, Expr, Rules, Text, Token, alt
from peg.errors import GrammarError
from peg.gbnf.analysis import Analysis, Names, outline
from peg.gbnf.link import link
from peg.gbnf.parts import PartWriter
from peg.gbnf.portable import portable, suits_llama_cpp
from peg.gbnf.read import read_analysed
from peg.gbnf.recognize import Recognizer, refusal
from peg.gbnf.sample import Sampler
from peg.gbnf.simplify import is_writable, simplify, substitute
from peg.gbnf.write import WrittenRule, write, written_rules
from peg.parsing.failure import Failure

if TYPE_CHECKING:
    from peg.gbnf.difference import Difference


@frozen
class Trigger:
    """What switches a lazy grammar on. `value` is the text of a word or a token, or a regular expression."""

    kind: Literal["word", "token", "pattern"]
    value: str
    token: int | None = None

    def __attrs_post_init__(self) -> None:
        if self.kind not in ("word", "token", "pattern"):
            raise GrammarError(f"a trigger's kind is 'word', 'token' or 'pattern', not {self.kind!r}")
        if not isinstance(self.value, str) or not (self.value or self.token is not None):
            raise GrammarError(f"a {self.kind} trigger needs text as its value, not {self.value!r}")


@frozen(slots=False)
class Grammar:
    """GBNF text. With triggers it is lazy: output is free until one of them fires.

    `warnings` lists what the grammar was asked to enforce, and does not.
    """

    text: str
    triggers: tuple[Trigger, ...] = ()
    warnings: tuple[str, ...] = field(default=(), eq=False)
    _token_texts: Mapping[int, str] = field(factory=dict, eq=False, repr=False)

    @classmethod
    @collector_paused()
    def from_gbnf(cls, text: str, triggers: Iterable[Trigger | str] = ()) -> Grammar:
        """Makes a grammar from GBNF text, after checking it. A trigger that is given as a str is a word.

        The text is kept as it is, unless llama.cpp would refuse it or drop one of its bounds.
        """
        analysis = read_analysed(text)
        if not (is_writable(text) and suits_llama_cpp(analysis)):
            named = [leaf for leaf in analysis.leaves if isinstance(leaf, Token)]
            return cls.from_rules(analysis.given, named=named, triggers=triggers)
        grammar = cls(text.removeprefix("\ufeff"), _as_triggers(triggers))
        vars(grammar)["_analysis"] = analysis
        return grammar

    @classmethod
    def from_rules(
        cls,
        rules: Rules,
        *,
        named: Sequence[Token] = (),
        triggers: Iterable[Trigger | str] = (),
        warnings: Iterable[str] = (),
        token_texts: Mapping[int, str] | None = None,
    ) -> Grammar:
        """Simplifies and writes rules. `accepts` and `sample` read a token terminal as its `token_texts`.

        The tokens that are `named` match no character rule, even if no rule that is left has them.
        """
        written = written_rules(portable(simplify(rules)))
        return grammar_of(written, named=named, triggers=triggers, warnings=warnings, token_texts=token_texts)

    @classmethod
    @collector_paused()
    def from_schema(cls, schema: Any, *, closed: bool = True, any_order: bool | None = None) -> Grammar:
        """The grammar of the JSON texts that satisfy a JSON Schema.

        With `closed`, an object has no undeclared keys unless its schema asks for them. Keys come in the
        schema's order if it is closed, and otherwise in any order; give `any_order` to decide that yourself.
        """
        from peg.schema import emit_schema  # Loaded on first use: it is large, and GBNF does not need it.

        rules = PartWriter()
        any_order = not closed if any_order is None else any_order
        root = emit_schema(rules, schema, closed=closed, any_order=any_order)
        return grammar_of(link(rules.as_whole(root)), warnings=rules.warnings)

    @cached_property
    def rules(self) -> Rules:
        """The rules that `text` was written from, or else those read from it. They must not be changed."""
        return self._analysis.given

    @cached_property
    def attachments(self) -> WeakKeyDictionary[Any, Any]:
        """A place for what other modules derive from this grammar, such as the masks for a vocabulary.

        An entry lasts as long as both the grammar and its key are in use.
        """
        return WeakKeyDictionary()

    def accepts(self, text: str) -> bool:
        """Whether `root` matches the whole text. Triggers play no part.

        Text has no tokens: a token terminal stands for its text, and a negated one for one character.
        """
        if not isinstance(text, str):
            raise GrammarError(f"a grammar accepts a str, not {type(text).__name__}")
        return self._recognizer.accepts(text)

    def explain(self, text: str) -> Failure | None:
        """Says why `accepts` refuses the text: where, in which rule, and what could have come there.

        The result is `None` if the text is accepted. Ask a grammar without token terminals, since a text does
        not show whether a marker was a token.
        """
        return None if self.accepts(text) else refusal(self._recognizer, text)

    @collector_paused()
    def diff(self, new: Grammar) -> Difference:
        """A shortest text that only `new` takes, and one that only this grammar takes. Triggers play no part.

        A token terminal differs from the characters that spell it, and counts as one character.
        """
        from peg.gbnf.difference import difference  # Only tests and tools compare grammars.

        if not isinstance(new, Grammar):
            raise GrammarError(f"diff takes a Grammar, as from Grammar.from_gbnf, not {type(new).__name__}")
        return difference(self.rules, new.rules, {**self._token_texts, **new._token_texts})

    def sample(self, rng: Random) -> str:
        """A random text that the grammar accepts."""
        if not isinstance(rng, Random):
            raise GrammarError(f"sampling needs a random.Random, not {type(rng).__name__}")
        return self._sampler.sample(rng)

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return Grammar, (self.text, self.triggers, self.warnings, self._token_texts)

    @cached_property
    def _analysis(self) -> Analysis:
        return Analysis(self.rules) if "rules" in vars(self) else read_analysed(self.text)

    @cached_property
    def _written(self) -> Mapping[str, WrittenRule]:
        return written_rules(portable(simplify(self.rules)))

    @cached_property
    @collector_paused()
    def _recognizer(self) -> Recognizer:
        return Recognizer(self._rules_on_text())

    @cached_property
    @collector_paused()
    def _sampler(self) -> Sampler:
        return Sampler(self._rules_on_text())

    def _rules_on_text(self) -> Rules:
        """The rules with each token terminal replaced by its text, for `accepts` and `sample`."""
        unknown: list[Token] = []

        def spell(leaf: Expr) -> Expr:
            if not isinstance(leaf, Token):
                return leaf
            if leaf.negated:
                return Chars(charset.EVERYTHING)
            if isinstance(leaf.token, str):
                return Text(leaf.token)
            if isinstance(leaf.token, int) and leaf.token in self._token_texts:
                return Text(self._token_texts[leaf.token])
            unknown.append(leaf)
            return NEVER

        try:
            return simplify({name: substitute(body, spell) for name, body in self._analysis.bodies.items()})
        except GrammarError as error:
            if not unknown:
                raise
            raise GrammarError("the grammar names tokens by id, so only a Matcher can run it") from error


def portable_rules_of(grammar: Grammar) -> Mapping[str, WrittenRule]:
    """A grammar's rules as we write them, also if its text came from elsewhere."""
    return grammar._written


def analysis_of(grammar: Grammar) -> Analysis:
    return grammar._analysis


def grammar_of(
    rules: Mapping[str, WrittenRule],
    *,
    named: Sequence[Token] = (),
    triggers: Iterable[Trigger | str] = (),
    warnings: Iterable[str] = (),
    token_texts: Mapping[int, str] | None = None,
) -> Grammar:
    """Like `Grammar.from_rules`, for rules that are written already."""
    rules = _naming(rules, named)
    warnings = tuple(dict.fromkeys(warnings))
    grammar = Grammar(write(rules), _as_triggers(triggers), warnings, dict(token_texts or {}))
    vars(grammar)["_written"] = rules
    vars(grammar)["rules"] = {name: rule.body for name, rule in rules.items()}
    return grammar


def _naming(rules: Mapping[str, WrittenRule], tokens: Sequence[Token]) -> Mapping[str, WrittenRule]:
    """Adds an unused rule that names those of `tokens` which no other rule does.

    A token that any terminal names matches no character rule, so this keeps the tokens out of free text.
    """
    terminals = (leaf for rule in rules.values() for leaf in outline(rule.body).terminals) if tokens else ()
    present = {leaf for leaf in terminals if type(leaf) is Token}
    missing = [token for token in tokens if token not in present]
    return {**rules, Names(rules).fresh("barred-tokens"): WrittenRule(alt(*missing))} if missing else rules


def _as_triggers(triggers: Iterable[Trigger | str]) -> tuple[Trigger, ...]:
    given = [triggers] if isinstance(triggers, str | Trigger) else triggers
    return tuple(
        dict.fromkeys(each if isinstance(each, Trigger) else Trigger("word", each) for each in given)
    )
