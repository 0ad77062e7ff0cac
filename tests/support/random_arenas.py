"""Seeded random definitions over a small alphabet, texts for them, and a stream's events in one form."""

import os
from contextlib import suppress

import peg

EFFORT = int(os.environ.get("PEG_TEST_EFFORT", "1"))
"""Multiplies the number of random cases, for a long campaign."""

_ALPHABET = 'aaabbbc \n"\\é'
_CLASSES = ["[a]", "[ab]", "[^a]", "[b-é]", r"[^\n]", r"[ \n]", "[]", "[^]"]
_PATTERNS = ["[ab]+", "a(ba)*", "a|abb|ab?c", "(ab)*", "a*b", "[^c]{2,3}", "a+( b+)?", "b?"]
_COUNTS = [(0, 1), (0, 1), (0, None), (0, None), (1, None), (2, None), (1, 1), (2, 2), (0, 2), (1, 3), (0, 0)]


def random_arena(rng):
    while True:
        p = peg.Builder()
        maker = _Maker(p, rng)
        for name in maker.names:
            p.rule(name, maker.parser(3), trigger=rng.random() < 0.2)
        with suppress(peg.Error):
            return p.build(maker.parser(rng.randint(2, 5)))


def random_texts(arena, rng, count):
    """Samples of the grammar, since few random texts get far, and damaged or random ones."""
    samples = [""]
    with suppress(peg.Error):
        grammar = arena.grammar()
        samples = [grammar.sample(rng)[:30] for _ in range(3)]
    for _ in range(count):
        text, noise = rng.choice(samples), "".join(rng.choices(_ALPHABET, k=rng.randint(0, 8)))
        place = rng.randint(0, len(text))
        yield rng.choice([text, text + noise, noise, text[:place] + noise[:1] + text[place + 1 :]])


def random_pieces(text, rng):
    cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(0, 4)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def transcript(events):
    """Events as text, such as `<word>ab</word>`, which is the same wherever text was split."""
    return "".join(
        event.text if isinstance(event, peg.Text) else f"<{'/' * isinstance(event, peg.Close)}{event.tag}>"
        for event in events
    )


class _Maker:
    def __init__(self, p, rng):
        self.p = p
        self.rng = rng
        self.names = [f"r{place}" for place in range(rng.randint(0, 3))]
        self.made = []

    def word(self):
        return "".join(self.rng.choices(_ALPHABET[: self.rng.choice((6, 99))], k=self.rng.randint(1, 3)))

    def parser(self, depth):
        if self.made and self.rng.random() < 0.05:
            return self.rng.choice(self.made)
        self.made.append(self.leaf() if depth <= 0 or self.rng.random() < 0.15 else self.parent(depth - 1))
        return self.made[-1]

    def leaf(self):
        p, rng = self.p, self.rng
        makers = [
            *[lambda: p.literal(self.word())] * 6,
            *[lambda: p.chars(rng.choice(_CLASSES), *rng.choice(_COUNTS))] * 3,
            *[lambda: p.ref(rng.choice(self.names))] * len(self.names),
            lambda: p.token(self.word()),
            lambda: p.regex(
                rng.choice(_PATTERNS), exclude=[self.word() for _ in range(rng.choice((0, 0, 3)))]
            ),
            lambda: p.until_one_of([self.word(), self.word()], padding=rng.choice(("", " \n", "a"))),
            lambda: p.until(self.word()),
            lambda: rng.choice((p.eps, p.start, p.end, p.rest, p.choice, p.json_string_content))(),
            *(p.any, p.space, p.cut),
        ]
        return rng.choice(makers)()

    def parent(self, depth):
        p, rng = self.p, self.rng

        def some():
            return [self.parser(depth) for _ in range(rng.randint(2, 3))]

        makers = [
            *[lambda: p.sequence(*some())] * 6,
            *[lambda: p.choice(*some())] * 4,
            *[lambda: p.repeat(self.parser(depth), *rng.choice(_COUNTS))] * 4,
            *[lambda: p.tag(rng.choice("xyz"), self.parser(depth))] * 4,
            lambda: p.any_order(*some()[1:], optional=some()[2:], separator=rng.choice(("", " ", "a"))),
            lambda: p.label("a thing", self.parser(depth)),
            lambda: rng.choice((p.peek, p.negate))(self.parser(depth)),
            lambda: rng.choice((p.atomic, p.atomic, p.parse_only, p.grammar_only))(self.parser(depth)),
            lambda: p.until(self.parser(depth), padding=rng.choice(("", "", " a"))),
            lambda: p.ac(p.until(word := self.word()) + word, word),
        ]
        return rng.choice(makers)()
