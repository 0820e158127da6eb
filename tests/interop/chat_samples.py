"""Chats and small templates for chat_templates.py."""

import itertools
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]


def turns(*contents: str) -> list[Message]:
    """The user and the assistant in turn."""
    return [{"role": ("user", "assistant")[i % 2], "content": words} for i, words in enumerate(contents)]


SYSTEM = {"role": "system", "content": " Be brief.\n"}

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "track",
            "description": 'Finds a "parcel" <by> its number & says où it is.',
            "parameters": {
                "type": "object",
                "properties": {
                    "number": {"type": "integer", "description": "As on the label."},
                    "fields": {"type": "array", "items": {"type": "string"}, "description": "What to show."},
                    "speed": {"type": "string", "enum": ["slow", "fast"], "description": "How."},
                },
                "required": ["number"],
            },
        },
    }
]

ARGUMENTS = {"number": 12345678901234567890123, "fields": ["où", "a\nb"], "rate": 1e-5, "fast": True}
CALL = {"id": "abcdef123", "type": "function", "function": {"name": "track", "arguments": ARGUMENTS}}

PLAIN_CHATS = [
    turns("Where is my parcel?", "On its way."),
    turns("same", "same", "same", "same", "same", "same"),
    turns("", "", "Well?", "", "", "Yes"),
    turns("  Größe? 😀\u00a0\n", "\n\n 42 \u3000\n", "assistant\n", " user"),
    turns("2+2?", "<think>\nAdd.\n</think>\n\n4", "3+3?", "<think>\nAgain.\n</think>\n\n6"),
    [*turns("Why?"), {"role": "assistant", "content": "Because.", "reasoning": "Hm."}],
    turns("Hello", "Hi", "A question without an answer"),
]

CHAT_WITH_CALL = [
    *turns("Where is parcel 7?"),
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "name": "track", "tool_call_id": "abcdef123", "content": '{"at": "Bern"}'},
    {"role": "assistant", "content": "In Bern."},
]

VARIABLES = {
    "s": "  Héllo, wörld ß\u2003\n",
    "n": 7,
    "x": 2.5,
    "nothing": None,
    "yes": True,
    "zero": 0,
    "minus": -3,
    "words": ["b", "A", "c", "a"],
    "d": {"b": 1, "A": [1, 2.0, None, True], "items": {"k": 'it\'s "q" \\ \u0001 é 😀 \u200b'}},
    "people": [{"name": "Al", "age": 3}, {"name": "bo", "age": 1, "pet": {"kind": "cat"}}],
}


def words_of(line: str) -> list[str]:
    return line.split()


# Each value meets each operator, filter, test and method.
VALUES = words_of("s n x words d nothing yes zero minus '' 'a,b,,c' '12' [] (1,2) missing")
OPERATORS = [*words_of("+ - * / // ~ == != < <= > >= and or in"), "not in"]
SUFFIXES = words_of("""
    |length |trim |upper |lower |title |capitalize |string |list |first |last |int |float |abs |tojson |e
    |default('z') |default('z',true) |join |join('-') |reverse|list |replace('l','L') |replace('','.',2)
    |indent |indent('>',true,true) |tojson(indent=2) |tojson(sort_keys=true,ensure_ascii=true) |safe+'<'
    |tojson(separators=(',',':')) |items|list |dictsort |sort |sort(reverse=true,case_sensitive=true) |min
    |max |unique|list |sum |select|list |reject('string')|list |map('string')|list |trim('a')
    [0] [-1] [99] [1:] [:-1] [::-1] [1::2] [-2:0:-1] ['b'] .b .0 .split() .split(',') .split(',',1)
    .split(none,1) .rsplit(',',1) .strip() .lstrip() .rstrip('c,') .splitlines() .startswith('a')
    .endswith(('c','x')) .title() .find('l') .rfind('l') .count(',') .join(words) .replace(',','',1)
    .removeprefix('a') .removesuffix('c') .get('b') .get('z') .get('z',1) .keys()|list .values()|list
""")
TESTS = words_of(
    "defined undefined none string mapping iterable sequence boolean true false number integer float"
)

# Each line is a template.
STATEMENTS = r"""
{{ 1.0 }} {{ 1e16 }} {{ 1e-5 }} {{ 0.1 + 0.2 }} {{ 1_000 }} {{ 123456789.125 }} {{ 7 % -3 }} {{ -7.5 % 2 }}
{{ 1 + 2 * 3 ** 2 }} {{ 2 * 3 ~ 4 }} {{ -n|abs }} {{ not n is odd }} {{ 1 < n < 5 }} {{ 2 ** 3 ** 2 }}
{{ 2 ** minus }} {{ x ** 2 }} {{ words.index('c') }}
{{ zero ** minus }}
{{ 'a' if n > 9 }}|{{ 'a' if n > 9 else 'b' if n > 8 else 'c' }}|{{ ('a' if false) is defined }}
{{ 'a' "b" '\x41\u00e9\101\q\'' }} {{ {'a': {'b': 1}} }} {{ {1: 2, 1.0: 3}[1] }} {{ (1,) }} {{ 1, 2 }}
{{ '%s=%d%%' % ('a', 3) }} {{ '%s' | format(x) }} {{ '{}{{{}}}'.format(1, s) }}
{{ '{1}{a}'.format(1, 2, a=3) }}
{{ n is divisibleby 7 }} {{ n is not in [7] }} {{ n is sameas true }} {{ n is even or n is ge(7) }}
{{ d.items is mapping }} {{ d['items'] is mapping }} {{ people[0]['items'] is defined }} {{ d['items'] }}
{{ people|map(attribute='pet.kind', default='-')|list }} {{ people|sum(attribute='age') }}
{{ people|map(attribute='pet', default='-')|list }} {{ people|join(', ', attribute='name') }}
{{ people|selectattr('age', 'gt', 2)|list }} {{ people|rejectattr('pet')|list }}
{{ people|min(attribute='age') }}
{{ people|sort(attribute='age')|first }} {{ 'y' if []|select else 'n' }}
{{ {'a': 2, 'b': 1}|dictsort(by='value') }}
{{ range(3)|list }} {{ range(5, 0, -2)|list }} {{ dict(a=1) }} {{ dict([('a', 1)], b=2) }} {{ dict(d) == d }}
{{ strftime_now('%d %b %Y, %A %-d %B %H:%M') }} {{ strftime_now is defined }} {{ documents }} {{ tools }}
{% for w in words %}{{ loop.index }}{{ loop.revindex0 }}{{ loop.previtem }}{{ loop.nextitem }}{% endfor %}
{% for w in words if w != 'a' %}{{ loop.length }}{{ loop.last }}{{ loop.cycle('x', 'y') }}{% endfor %}
{% for k, v in d.items() %}{{ k }}={{ v }};{% endfor %}{% for k in d %}{{ k }}{% else %}none{% endfor %}
{% for w in [] %}{% else %}none{% endfor %}{% for w in words %}{% continue %}{% else %}skipped{% endfor %}
{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i > 3 %}{% break %}{% endif %}{{ i }}{% endfor %}
{% for a in 'ab' %}{% for b in 'xyz' %}{{ loop.index }}{% break %}{% endfor %}{{ loop.index }}{% endfor %}
{% set v = 0 %}{% for w in words %}{{ v }}{% set v = v + 1 %}{{ v }}{% endfor %}{{ v }}{{ w }}
{% set ns = namespace(v=0) %}{% for w in words %}{% set ns.v = ns.v + 1 %}{% endfor %}{{ ns.v }}{{ ns.u }}
{% set a, b = 1, 2 %}{% if a %}{% set c = a + b %}{% endif %}{{ c }}
{% set c = 3 %}{% with c = 9, e = c %}{{ c }}{{ e }}{% endwith %}
{% set t | upper %}a{{ n }}{% set inner = 1 %}{% endset %}{{ t }}{{ inner }}
{% filter trim | title %} a-b {% endfilter %}
{% set a = s ~ '1' %}{% set b = a + '2' %}{{ a }}{{ b }}{{ s }}
{% macro f(a, b=n, c=b + 1) %}{{ a }}{{ b }}{{ c }}{% endmacro %}{{ f() }} {{ f(1, c=3) }} {{ f(u, u, 0) }}
{% macro f(k) %}{{ k }}{{ f(k - 1) if k }}{% endmacro %}{{ f(20)|length }}
{% macro f() %}{{ w }}{{ late }}{% endmacro %}{% set late = 1 %}{% for w in words %}{{ f() }}{% endfor %}
{% for w in words %}{% macro f() %}{{ w }}{% endmacro %}{{ f() }}{% endfor %}
{% generation %}a{% set g = 1 %}{% endgeneration %}{{ g }}{% raw %}{{ n }}{% if %}{% endraw %}{# {{ #}
{{ raise_exception('no') }}
{% set s.a = 1 %}
{% set a, b = words %}
{{ words.append(1) }}
{% if n %}
{% break %}
""".strip().splitlines()


def white_space_templates() -> Iterator[str]:
    """Each kind of tag, with each sign, between each kind of white space."""
    tags = [("{%", " set v = 1 ", "%}"), ("{{", " n ", "}}"), ("{#", " note ", "#}")]
    spaces = ["", " ", "a \t", "\n  ", " \r\n\n", "\u00a0\n\u00a0"]
    for (opening, inside, closing), left, right in itertools.product(tags, ["", "-", "+"], ["", "-", "+"]):
        tag = opening + left + inside + right + closing
        for before, after in itertools.product(spaces, spaces):
            yield before + tag + after + tag + after
    for left, right, space in itertools.product(["", "-"], ["", "-"], spaces):
        yield space.join(["", f"{{%{left} raw {right}%}}", "{{", f"{{%{left} endraw {right}%}}", "."])


def small_templates() -> Iterator[str]:
    yield from STATEMENTS
    yield from white_space_templates()
    for value in VALUES:
        yield "".join(f"{{{{ ({value}) is {test} }}}}" for test in TESTS)
        yield from (f"{{{{ ({value}){suffix} }}}}" for suffix in SUFFIXES)
        for operator, other in itertools.product(OPERATORS, VALUES):
            yield f"{{{{ ({value}) {operator} ({other}) }}}}"
