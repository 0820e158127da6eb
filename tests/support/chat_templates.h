#pragma once

#include <string>

// Templates written for the tests, each with a habit of some published ones.

namespace graft::test {

/// A header and an end mark for each turn, and a system message if the chat has none.
inline const std::string chatml_template = R"(
{%- if messages[0].role != 'system' %}{{ '<|im_start|>system\nBe kind.<|im_end|>\n' }}{% endif %}
{%- for m in messages %}
<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %})";

/// Keeps the reasoning of the last turn only, calls tools, and closes the thought in a prompt if told to.
inline const std::string reasoning_template = R"(
{%- macro calls(m) %}
  {%- for c in m.tool_calls | default([]) %}<call>{{ c | tojson }}</call>{% endfor %}
{%- endmacro %}
{%- if tools %}Tools: {{ tools | map(attribute='name') | join(', ') }}{{ '\n' }}{% endif %}
{%- for m in messages %}
  {%- set parts = (m.content or '').split('</think>') %}
  {{- '<|' + m.role + '|>\n' }}
  {%- if m.role == 'assistant' and loop.last %}
    {{- '<think>' ~ (parts[0].removeprefix('<think>') if parts[1:] else m.reasoning_content) ~ '</think>' }}
  {%- endif %}
  {{- parts[-1] | trim + calls(m) + '<|end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|assistant|>\n' ~ ('<think></think>' if think is false) }}{% endif %})";

/// No header for the assistant, and the system message inside the last question.
inline const std::string bracket_template = R"(
{%- set ns = namespace(system='') %}
{%- for m in messages if m.role == 'system' %}{% set ns.system = m.content ~ ' ' %}{% endfor %}
{{- bos_token }}
{%- for m in messages | rejectattr('role', 'eq', 'system') %}
  {%- if m.role == 'user' %}[Q] {{ ns.system if loop.revindex <= 2 }}{{ m.content }} [/Q]
  {%- elif m.role == 'assistant' %} {{ m.content.strip() }}{{ eos_token }}
  {%- else %}{{ raise_exception('No role ' ~ m.role) }}{% endif %}
{%- endfor %})";

}  // namespace graft::test
