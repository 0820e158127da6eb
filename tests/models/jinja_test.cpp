// The template language. `./run interop jinja` compares thousands of further cases with Jinja2.
#include <gtest/gtest.h>

#include "models/data/chat/chat_template.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

std::string jinja_text(const std::string& source, const ChatOptions& options = {}) {
  return ChatTemplate(source, {}, "t.jinja").render_text({}, options);
}

std::string jinja_value(const std::string& expression) { return jinja_text("{{ " + expression + " }}"); }

std::string many_times(const std::string& part, int times) {
  std::string whole;
  for (; times > 0; --times) whole += part;
  return whole;
}

TEST(Jinja, TrimsWhiteSpaceAroundBlocks) {
  EXPECT_EQ(jinja_text("a\n  {% if true %}\n  b\n  {% endif %}\nc\n"), "a\n  b\nc");
  EXPECT_EQ(jinja_text("a\r\n  {# note #}\r\n  {{ 1 }}\r\nc\r\n"), "a\n  1\nc");
  EXPECT_EQ(jinja_text("a \n {{- 1 -}} \n b"), "a1b");
  EXPECT_EQ(jinja_text("  {%+ if true +%}\n{% endif %}."), "  \n.");
  EXPECT_EQ(jinja_text("{% raw %}{{ a }}{% endraw %}"), "{{ a }}");
}

TEST(Jinja, ComputesAsPythonDoes) {
  EXPECT_EQ(jinja_value("1 + 2 * 3, -7 // 2, -7 % 3, 1 / 2, 2 ** 10, 1 < 2 < 2"),
            "(7, -4, 2, 0.5, 1024, False)");
  EXPECT_EQ(jinja_value("[1.0, 1e-5, 1e16, none, \"it's\", {'a': (1,)}]"),
            "[1.0, 1e-05, 1e+16, None, \"it's\", {'a': (1,)}]");
  EXPECT_EQ(jinja_value("'' or [] or 'x' and 0"), "0");
  EXPECT_EQ(jinja_value("'a' ~ 1 ~ missing ~ ('b' if false) ~ '-' * 2"), "a1--");
  EXPECT_EQ(jinja_value("'%s=%d' % ('a', 1) + '{}{x}'.format(2, x=3)"), "a=123");
}

TEST(Jinja, CountsCharactersAndNotBytes) {
  EXPECT_EQ(jinja_value("'é😀z' | length"), "3");
  EXPECT_EQ(jinja_value("'é😀z'[1] + 'é😀z'[:-1] + 'é😀z'[::-1]"), "😀é😀z😀é");
  EXPECT_EQ(jinja_value(R"('\u3000é\xa0'.strip().upper())"), "É");
  EXPECT_EQ(jinja_value("'é,à,,è'.split(',', 2), 'éèé'.strip('é'), 'éè'.find('è')"),
            "(['é', 'à', ',è'], 'è', 1)");
}

TEST(Jinja, WritesJsonAsTransformersDoes) {
  const ChatOptions options = {.variables =
                                   R"({"v": {"z": "<é\n\">", "a": [12345678901234567890123, 1.50, {}]}})"};
  EXPECT_EQ(jinja_text("{{ v | tojson }}", options),
            R"({"z": "<é\n\">", "a": [12345678901234567890123, 1.5, {}]})");
  EXPECT_EQ(jinja_value("{'b': [1], 'a': '😀'} | tojson(indent=1, sort_keys=true, ensure_ascii=true)"),
            "{\n \"a\": \"\\ud83d\\ude00\",\n \"b\": [\n  1\n ]\n}");
}

TEST(Jinja, FiltersLists) {
  const ChatOptions options = {.variables = R"({"v": [{"n": "b", "k": 2}, {"n": "A", "k": 1}, {"n": "c"}]})"};
  EXPECT_EQ(
      jinja_text("{{ v | selectattr('k', 'defined') | map(attribute='n') | sort | join('+') }}", options),
      "A+b");
  EXPECT_EQ(jinja_text("{% for k, x in v[0] | dictsort %}{{ k }}{{ x }}{% endfor %}", options), "k2nb");
  EXPECT_EQ(jinja_text("{{ v | map(attribute='k', default=4) | sum }} {{ v[-1].get('k', 0) }}", options),
            "7 0");
}

TEST(Jinja, KeepsVariablesInTheirScopes) {
  EXPECT_EQ(jinja_text("{% set a = 0 %}{% set ns = namespace(a=0) %}{% for i in range(9) %}"
                       "{% if i == 1 %}{% continue %}{% elif i == 4 %}{% break %}{% endif %}"
                       "{% set a = a + i %}{% set ns.a = ns.a + i %}{% endfor %}{{ a }} {{ ns.a }}{{ i }}"),
            "0 5");
  EXPECT_EQ(jinja_text("{% macro f(n, mark='!') %}{{ i }}{{ n }}{{ f(n - 1) if n else mark }}{% endmacro %}"
                       "{% for i in 'x' %}{{ f(2) }}{{ f(0, mark='?') }}{% endfor %}"),
            "210!0?");
  EXPECT_EQ(jinja_text("{% set a | upper %}x{{ 1 }}{% endset %}{% set b = a + 'y' %}{{ a }}{{ b }}"),
            "X1X1y");
  EXPECT_REFUSED(jinja_text("{% set ns = namespace() %}{% for i in 'x' %}{% macro f() %}{% endmacro %}"
                            "{% set ns.f = f %}{% endfor %}{% set f = ns.f %}{{ f() }}"),
                 "after the block that defined it has ended");
}

TEST(Jinja, TakesTheDateFromTheCallerOnly) {
  const std::string asks = "{{ strftime_now('%d %b %Y') if strftime_now is defined else 'its own' }}";
  EXPECT_EQ(jinja_text(asks), "its own");
  EXPECT_EQ(jinja_text(asks, {.now = 86'400 * 31}), "01 Feb 1970");
  EXPECT_EQ(jinja_value("strftime_now('%Y-%m-%d')"), "2025-01-01");
}

TEST(Jinja, NamesWhatItLacksAndTheLine) {
  EXPECT_REFUSED(jinja_text("\n{% include 'x' %}"), "t.jinja: line 2: the tag 'include' is not supported");
  EXPECT_REFUSED(jinja_text("\n\n{{ 1 | wordwrap }}"),
                 "t.jinja: line 3: the filter 'wordwrap' is not supported");
  EXPECT_REFUSED(jinja_text("{{ [1,\n 2 is prime] }}"), "line 2: the test 'prime' is not supported");
  EXPECT_REFUSED(jinja_value("messages.append(1)"), "the method 'append' is not supported for a list");
  EXPECT_REFUSED(jinja_value("lipsum()"), "there is no function or macro 'lipsum'");
  EXPECT_REFUSED(jinja_value("'a' | trim(side=1)"), "'trim' has no argument 'side'");
  EXPECT_REFUSED(jinja_value("''.__class__.__mro__"), "cannot look into '__class__', which is undefined");
  EXPECT_EQ(jinja_text("{% if false %}{{ 1 | wordwrap }}{% endif %}."), ".");
}

TEST(Jinja, NamesMistakesAndTheLine) {
  EXPECT_REFUSED(jinja_text("{% if a %}\n\n"), "the block that starts in line 1 lacks its 'endif'");
  EXPECT_REFUSED(jinja_text("{% if a %}\n{% endfor %}"), "line 2: 'endfor' is out of place");
  EXPECT_REFUSED(jinja_text("\n{{ 'a\n\n"), "line 2: the string is never closed");
  EXPECT_REFUSED(jinja_text("{{ a b }}"), "expected the end of the tag, not 'b'");
  EXPECT_REFUSED(jinja_text("{{ a ! b }}"), "unexpected character '!' (U+0021)");
  EXPECT_REFUSED(jinja_value("'a' + eos_token"), "cannot add a string and 'eos_token', which is undefined");
  EXPECT_REFUSED(jinja_value("1 // 0"), "division by zero");
  EXPECT_REFUSED(jinja_value("2 ** 63"), "beyond 64 bits");
}

TEST(Jinja, IsBoundedInDepth) {
  EXPECT_REFUSED(jinja_value(many_times("(", 5000)), "nests more than 100 levels");
  EXPECT_REFUSED(jinja_value("a" + many_times(".a", 5000)), "nests more than 100 levels");
  EXPECT_REFUSED(jinja_value(many_times("- ", 5000)), "nests more than 100 levels");
  EXPECT_REFUSED(jinja_text(many_times("{% if a %}", 5000)), "nests more than 100 levels");
  EXPECT_REFUSED(jinja_text("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), "nests more than 400 levels");
  EXPECT_REFUSED(
      jinja_text("{% set ns = namespace() %}{% for i in range(999) %}{% set ns.a = [ns.a] %}{% endfor %}"),
      "lists and dicts nest more than 100 levels");
  EXPECT_REFUSED(jinja_text("", {.tools = many_times("[", 5000)}), "tools: nests more than 100 levels");
  EXPECT_EQ(jinja_value("0" + many_times(" + 1", 5000)), "5000");
}

TEST(Jinja, IsBoundedInStepsAndOutput) {
  EXPECT_REFUSED(jinja_text("{% set a = 'x' * 99 %}" + many_times("{% set a = a + a %}", 60)),
                 "takes more than 5000000 steps");
  EXPECT_REFUSED(
      jinja_text("{% set a = 'x' * 999 * 999 %}{% for i in range(999) %}{{ 'y' in a }}{% endfor %}"),
      "takes more than 5000000 steps");
  // A list that shares its parts is small, and would take for ever to compare.
  EXPECT_REFUSED(
      jinja_text("{% set a = 'x' * 9999 %}" + many_times("{% set a = [a, a] %}", 60) + "{{ a == a }}"),
      "takes more than 5000000 steps");
  EXPECT_REFUSED(jinja_value("'x' * 1000 * 1001"), "writes more than 1000000 bytes");
  EXPECT_REFUSED(jinja_text(std::string(1'000'001, 'x')), "the limit is 1000000");
}

}  // namespace
}  // namespace graft::test
