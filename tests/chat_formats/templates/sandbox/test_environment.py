"""The sandbox's short cuts give jinja2's answers, and leave the caller's values alone."""

import json
from collections import OrderedDict
from copy import deepcopy

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from chat_formats import TemplateError
from chat_formats.templates.sandbox.budget import budgeted
from chat_formats.templates.sandbox.environment import Template

VARIABLES = {"text": "a<b", "items": [1, "a"], "message": {"role": "user", "items": 1, "_own": 2}}
SET_UP = "{% set ns = namespace(role=1, items=2, _own=3) %}{% macro f(a=text) %}<{{ a }}>{% endmacro %}"
VALUES = [*VARIABLES, "ns", "loop", "f", "missing", "nothing", "(text|safe)", "(items|length)", "dict"]


def render(template, **variables):
    with budgeted():
        return template.render(variables)


@pytest.mark.parametrize(
    "expression",
    [
        "X.role", "X['role']", "X.other", "X.other.other", "X['other'].other", "X.items is number",
        "X['items'] is number", "X._own", "X['_own']", "X.__class__", "X['__class__'].mro", "X.index0",
        "X._Namespace__attrs", "X._iterable", "X[-1]", "X[2]", "X[text]", "X.get('role')", "X.split('<')",
        "X.upper(1)", "'{0.role}{0.__class__}'.format(X)", "X.startswith('a')", "X is defined",
        "X is not string", "X is mapping", "'a' in X", "'a' not in X", "X in ['a<b']", "0 < X < 3",
        "'<' + X + '>' + X", "'<' + X + missing.other", "X + X + X", "X % 2", "f(X) ~ f()",
    ],
)  # fmt: skip
@pytest.mark.parametrize("escapes", ["false", "true"])
def test_an_expression_has_the_value_or_the_error_that_jinja2_gives(expression, escapes):
    for value in VALUES:
        body = "{% for _ in [1] %}{{ '<' }}{{ " + expression.replace("X", value) + " }}{% endfor %}"
        source = SET_UP + f"{{% autoescape {escapes} %}}{body}{{% endautoescape %}}"
        if escapes == "true" and "~" in expression:
            continue  # Our `~` gives plain text, and so what it joins is escaped again.
        try:
            expected = ImmutableSandboxedEnvironment().from_string(source).render(VARIABLES, nothing=None)
        except Exception as error:
            with pytest.raises(TemplateError) as caught:
                render(Template(source), **VARIABLES, nothing=None)
            assert str(caught.value) == f"line 1 of the template: {type(error).__name__}: {error}"
        else:
            assert render(Template(source), **VARIABLES, nothing=None) == expected, value


@pytest.mark.parametrize(
    "options",
    [{}, {"indent": 2}, {"indent": 0}, {"indent": "\t"}, {"ensure_ascii": True}, {"separators": (",", ":")}],
)
def test_tojson_writes_what_the_json_module_does(options):
    scalars = ['é"\n', 1, 1.5, float("inf"), True, None, Markup("<")]
    value = {"a": scalars, "é": [[], {}, (1, [2]), {1: [2], None: 3}, OrderedDict(b=[{"c": 1}])]}
    written = render(Template("{{ value|tojson(**options) }}"), value=value, options=options)
    assert written == json.dumps(value, **{"ensure_ascii": False} | options)


@pytest.mark.parametrize(
    "change",
    [
        "{% do messages.append(1) %}",
        "{% do messages[0].update(role='x') %}",
        "{% do messages['cl' ~ 'ear']() %}",
        "{% do (messages|attr('pop'))() %}",
        "{% do (messages|map(attribute='popitem')|first)() %}",
        "{% do dict.update(messages[0], role='x') %}",
        "{% set m = messages[0] %}{% set m.role %}x{% endset %}",
        "{% for m in messages if m.pop('role') %}{% do loop is sequence %}{% endfor %}",
    ],
)
def test_a_template_changes_only_its_own_copies(change):
    messages = [{"role": "user"}, {"role": "assistant"}]
    before, template = deepcopy(messages), Template("{{ messages }}" + change + "|{{ messages }}")
    for _ in range(2):
        first, second = render(template, messages=messages).split("|")
        assert first == str(before) != second and messages == before


@pytest.mark.parametrize("expression", ["items|indent", "[items]|map('indent')|list"])
def test_indenting_a_list_does_not_lengthen_it(expression):
    items = [1]
    with pytest.raises(TemplateError, match="splitlines"):
        render(Template("{{ " + expression + " }}"), items=items)
    assert items == [1]


def test_a_function_among_the_variables_gets_copies():
    items = [1]
    assert render(Template("{% do h.wipe(items) %}{{ items }}"), items=items, h={"wipe": list.clear}) == "[]"
    assert items == [1]


def test_an_iterator_among_the_variables_is_read_once():
    template = Template("{{ numbers[0]|list }}{{ items.pop() }}")
    assert render(template, numbers=[iter([1, 2])], items=[3]) == "[1, 2]3"


def test_a_message_that_is_given_twice_is_two_messages():
    template = Template("{% for m in messages %}{{ m is sameas messages[-1] }} {% endfor %}")
    assert render(template, messages=[{"role": "user"}] * 2) == "False True "


def test_an_endless_recursion_names_its_call_however_deep_the_caller_is():
    template = Template(
        "{% macro down(n) %}\n{{ [n] | join | trim }}\n{{ down(n) }}{% endmacro %}\n{{ down(1) }}"
    )

    def render_below(depth):
        return render_below(depth - 1) if depth else template.render({})

    for depth in range(8):
        with budgeted(), pytest.raises(TemplateError, match="line 3 of the template: the recursion"):
            render_below(depth)
