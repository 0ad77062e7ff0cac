"""Templates that would run or grow without end, and long conversations that must still fit."""

import subprocess
import sys

import pytest

from chat_formats import TemplateError, from_template
from chat_formats.templates.sandbox.budget import budgeted
from chat_formats.templates.sandbox.environment import Template
from peg import limits
from tests.support import ROOT

TURNS = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}<|assistant|>"
HELLO = [{"role": "user", "content": "Hello there."}]


def repeated(body, times=99999):
    return f"{{% for i in range({times}) %}}{body}{{% endfor %}}"


def grown(first, step):
    return f"{{% set n = namespace(v={first}) %}}" + repeated(f"{{% set n.v = {step} %}}", 40)


SHARED = grown("[1]", "[n.v, n.v]")
BIG = "{% set text = 'a' * 10**6 %}{% set items = range(99999)|list %}"
RUNAWAYS = [
    repeated(repeated("")),
    repeated("{% for j in range(99999) if false %}{% endfor %}"),
    "{% for i in [1, 2] recursive %}{% if loop.depth < 40 %}{{ loop([1, 2]) }}{% endif %}{% endfor %}",
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(40) }}",
    "{% set l = [1] %}" + repeated("{% do l.extend(l) %}", 40),
    "{% set l = [1] %}{% for i in l %}{% do l.append(i) %}{% endfor %}",
    "{% set n = namespace(v='a') %}" + repeated("{% set n.v %}{{ n.v }}{{ n.v }}{% endset %}", 40),
    repeated("a" * 9999),
    repeated("{{ '" + "a" * 9999 + "' }}"),
    repeated("{% if true %}" + "a" * 9999 + "{% endif %}"),
    repeated("{% autoescape false %}" + "a" * 9999 + "{% endautoescape %}"),
    "{% if true %}" + repeated(repeated("")) + "{% endif %}",
    "{% macro f(a=" + " or ".join(["x"] * 99) + ") %}{% endmacro %}" + repeated("{{ f() }}", 4000),
    "{% block b %}" + repeated(repeated("")) + "{% endblock %}",
    *(
        grown("'ab'", step)
        for step in (
            "n.v ~ n.v", "n.v + n.v", "n.v * 2", "'%s%s' % (n.v, n.v)", "[n.v, n.v]|join",
            "n.v.replace('a', n.v)", "'{0}{0}'.format(n.v)", "n.v|tojson", "[n.v]|string",
            " + ".join(["n.v"] * 99), "n.v|safe + n.v", "[n.v, n.v]|tojson(indent=1)",
        )
    ),
    "{% set s = 'a' * 5000000 %}{% macro f() %}{{ s + s + f() }}{% endmacro %}{{ f() }}",
    "{% set s = '😀' * 5000000 %}{{ " + "s + s + (" * 40 + "s" + ")" * 40 + " }}",
    repeated(repeated("{% do 'a'|tojson(indent=16000000) %}")),
    grown("[1]", "[n.v]|select") + "{{ n.v|tojson(indent=10**6) }}",
    grown("[1]", "n.v + n.v"),
    grown("3", "n.v * n.v"),
    grown("(1,)", "(n.v, n.v)") + "{{ {n.v: 1}|length }}",
    *(
        f"{{{{ {expression} }}}}"
        for expression in (
            "9 ** (9 ** 9)", "9 ** 9 ** 9 ** 9 ** 9", "'a' * 10**8", "[0] * 10**10", "'a'|center(10**10)",
            "'a'.ljust(10**10)", "'a'.zfill(10**10)", "'\\t'.expandtabs(2 * 10**9)",
            "'a\\nb'|indent(width=10**10)", "[1]|batch(10**10, 0)|list", "[1]|slice(10**10)|list",
            "[[1]]|tojson(indent=10**10)", "lipsum(10**9)", "'%9999999999s' % 'a'",
            "range(9999)|select|tojson(indent=10**6)",
            "range(9999)|select|tojson(separators=('a' * 10**6, ''))",
            "'%*s'|format(10**10, 'a')",
            "'{:{}{}}'.format(1, 99999, 99999)", "1|round(-10**9)", "(1).to_bytes(10**10, 'big')",
            "['a']|map('center', 10**10)|list", "[10**10].sort(key='a'.center)",
            "dict.fromkeys(range(0, 99999 * (2**61 - 1), 2**61 - 1))",
        )
    ),
    *(
        SHARED + f"{{{{ {expression} }}}}"
        for expression in (
            "n.v", "n", "n.v|tojson", "n.v == n.v[0]", "n.v in n.v", "n.v|pprint", "n.v ~ ''", "'%s' % n",
            "'{0.v}'.format(n)", "raise_exception(n.v)", "n.v is eq n.v[0]", "{'k': n.v}.values()",
        )
    ),
    *(
        BIG + f"{{{{ {expression} }}}}"
        for expression in (
            "items|join(text)", "text.join(items|map('string'))", "text|replace('a', text)",
            "text|wordwrap(1, wrapstring=text)", "text.translate({97: text})",
            "([[1] * 9] * 50000)|sum(start=[])",
            "items|map(attribute='x', default=text)|join", "('%(a)s' * 9999) % {'a': text}",
            "text.rfind('ab' ~ text[:500000])",
        )
    ),
    *(
        BIG + repeated(f"{{% if {expression} %}}{{% endif %}}")
        for expression in (
            "'b' in text", "-1 in items", "text.upper()", "text[1:]", "items[1:]", "items|sort", "items|max",
            "text|title", "items|select('none')|list", "items.insert(0, 1)", "cycler(*items)",
            "'b' in items", "'b' not in text", "text + 'a' + 'b'", "items + [] + []", "text.strip()",
        )
    ),
    BIG + repeated("{% filter default(text, true) %}{% endfilter %}"),
]  # fmt: skip


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(limits, "TEMPLATE_STEPS", 20_000)


@pytest.mark.slow
def test_each_runaway_is_stopped_by_the_budget():
    program = f"""
import resource, chat_formats, pytest
from {__name__} import RUNAWAYS, TURNS
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
chat_formats.templates.sandbox.budget.limits.TEMPLATE_STEPS = 300_000
for source in RUNAWAYS:
    print(source[-200:], flush=True)
    with pytest.raises(chat_formats.TemplateError, match="^line 2 of the template: .* budget"):
        chat_formats.from_template("\\n" + source + TURNS)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout.splitlines()[-1:], done.stderr[-300:])


def test_the_renderings_of_a_derivation_share_one_budget(small_budget):
    with pytest.raises(TemplateError, match="TEMPLATE_STEPS"):
        from_template(repeated("", 4000) + TURNS)


def test_starting_again_with_copies_costs_nothing(small_budget):
    template = Template(repeated("", 4000) + "{% do [].append(1) %}ok")
    with budgeted():
        assert template.render({}) == "ok"


def test_many_generators_side_by_side_are_not_nested():
    with budgeted():
        text = Template("{{ messages|map('items')|list|tojson(indent=2) }}").render(
            {"messages": HELLO * 2000}
        )
    assert text.count("Hello there.") == 2000


def test_a_probe_that_runs_away_is_not_taken_for_a_refusal(small_budget):
    with pytest.raises(TemplateError, match="TEMPLATE_STEPS"):
        from_template("{% if messages[-1].tool_calls %}" + repeated("") + "{% endif %}" + TURNS)


@pytest.mark.parametrize("method", ["render", "prepare"])
def test_each_prompt_has_a_budget_of_its_own(small_budget, method):
    write = getattr(from_template("\n" + repeated("", "count or 0") + TURNS), method)
    with pytest.raises(TemplateError, match=r"^line 2 of the template: it takes more steps"):
        write(HELLO, count=99999)
    for _ in range(5):
        assert write(HELLO, count=1500)


def test_the_budget_grows_with_the_conversation(small_budget, monkeypatch):
    monkeypatch.setattr(limits, "TEMPLATE_CHARACTERS", 10_000)
    looks_back = "{% for a in messages %}{% for b in messages if a.role == b.role %}{% endfor %}{% endfor %}"
    chat_format = from_template(looks_back + TURNS)
    assert chat_format.render(HELLO * 100).count("Hello") == 100
    assert len(chat_format.render([{"role": "user", "content": "a" * 10**6}])) > 10**6


def test_input_that_contains_itself_is_an_error():
    ring = []
    ring += [ring, ring]
    with pytest.raises(TemplateError, match="the recursion does not end"):
        from_template("{{ (ring or 1)|tojson }}" + TURNS).render(HELLO, ring=ring)


def test_a_prompt_may_be_built_up_in_a_variable():
    turn = "{% set n.out = n.out ~ '<|' ~ m.role ~ '|>' + m.content + '<|end|>' %}"
    source = "{% set n = namespace(out='') %}{% for m in messages %}" + turn + "{% endfor %}{{ n.out }}"
    messages = [{"role": "user", "content": "a" * 1000}] * 500
    assert from_template(source + "<|assistant|>").render(messages) == from_template(TURNS).render(messages)


@pytest.mark.parametrize(
    "extra",
    ["{{ '<a>' * 9999 }}", " " * limits.TEMPLATE_LENGTH, "{{ a }}" * 20_000],
    ids=["turn", "text", "tokens"],
)
def test_a_huge_template_is_refused(extra):
    with pytest.raises(TemplateError, match="the limit is"):
        from_template(TURNS + extra)
