"""GBNF grammars as data: a dict from the names of rules to the expressions of `peg.base.expressions`.

- Text to rules and back: `read`, `simplify`, `portable` and `write`, which share `analysis`.
- Rules that later grammars can reuse: `parts` compiles them, with `terminals`, and `link` joins them.
- Making rules: `ruleset` and `from_automaton`.
- Running a grammar: `program` and `stacks`, which both `recognize` and `peg.sampling` use; and `sample`.
- Comparing two: `difference` asks `inclusion` both ways, which reads `symbols` and steers by `shortest`.
- Rewriting one for llguidance: `stretches`, with its `shapes`, and then `regular`.
"""
