#include "models/data/chat/assistant_turns.h"

#include <algorithm>
#include <optional>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/string_operations.h"

namespace graft::chat {
namespace {

using jinja::Ends;
using jinja::fail;
using jinja::Run;
using jinja::strip_view;
using jinja::TracedText;

std::string_view bytes_in(const TracedText& chat, TextRange range) {
  return std::string_view(chat.bytes()).substr(range.begin, range.end - range.begin);
}

bool is_blank(std::string_view bytes) { return strip_view(bytes, Ends::left).empty(); }

// Where a message shows in a rendered chat.
struct Traces {
  std::optional<TextRange> turn;  ///< The last stretch that a loop wrote for it. Earlier loops only prepare.
  std::optional<TextRange> data;  ///< From the first to the last of its own bytes.
};

std::vector<Traces> traces_of_messages(const TracedText& chat, size_t count) {
  std::vector<Traces> traces(count);
  for (const Run& run : chat.runs()) {
    if (run.origin.turn >= 0) {
      std::optional<TextRange>& turn = traces[run.origin.turn].turn;
      const bool continues = turn && turn->end == run.begin;
      turn = TextRange{.begin = continues ? turn->begin : run.begin, .end = run.end};
    }
    if (run.origin.source >= 0) {
      std::optional<TextRange>& data = traces[run.origin.source].data;
      data = TextRange{.begin = data ? data->begin : run.begin, .end = run.end};
    }
  }
  return traces;
}

bool has_data_within_turn(const Traces& traces) {
  return traces.turn && traces.data && traces.turn->begin <= traces.data->begin &&
         traces.data->end <= traces.turn->end;
}

// From the first to the last byte in the range that is not the template's own.
std::optional<TextRange> data_within(const TracedText& chat, TextRange range) {
  std::optional<TextRange> data;
  for (const Run& run : chat.runs_from(range.begin)) {
    if (run.begin >= range.end) break;
    if (run.origin.source == jinja::the_template) continue;
    data = TextRange{.begin = data ? data->begin : std::max(run.begin, range.begin),
                     .end = std::min(run.end, range.end)};
  }
  return data;
}

// The position after the first `mark` in the range.
std::optional<size_t> position_after(const TracedText& chat, TextRange range, std::string_view mark) {
  const size_t found = jinja::find_part(bytes_in(chat, range), mark);
  if (mark.empty() || found == std::string_view::npos) return std::nullopt;
  return range.begin + found + mark.size();
}

std::optional<size_t> position_after_header(const TracedText& chat, TextRange opening,
                                            const TurnMarks& marks) {
  for (const std::string& header : marks.headers) {
    // A `generation` block may start in the middle of the header.
    size_t earliest = opening.begin - std::min(opening.begin, header.size() - 1);
    if (const auto data = data_within(chat, {.begin = earliest, .end = opening.begin})) earliest = data->end;
    if (const auto position = position_after(chat, {.begin = earliest, .end = opening.end}, header))
      return position;
  }
  return std::nullopt;
}

// The position after `mark`, if the template wrote it next, with at most white space before it.
std::optional<size_t> position_after_next(const TracedText& chat, size_t from, std::string_view mark) {
  const std::string_view rest = strip_view(std::string_view(chat.bytes()).substr(from), Ends::left);
  if (mark.empty() || !rest.starts_with(mark)) return std::nullopt;
  const size_t end = chat.size() - rest.size() + mark.size();
  return data_within(chat, {.begin = from, .end = end}) ? std::nullopt : std::optional(end);
}

// The position after the end mark, given what follows the content within its turn.
std::optional<size_t> position_after_end_mark(const TracedText& chat, TextRange closing,
                                              const TurnMarks& marks) {
  const std::string& usual = marks.end_mark.empty() ? marks.eos_token : marks.end_mark;
  if (const auto position = position_after(chat, closing, usual)) return position;
  // Some templates write the mark after their loop, or at the start of the next turn.
  if (const auto position = position_after_next(chat, closing.end, usual)) return position;
  // Some turns have another mark, such as Llama 3.1's <|eom_id|> after a call of a built-in tool.
  const std::string_view visible = strip_view(bytes_in(chat, closing), Ends::right);
  if (!visible.empty()) return closing.begin + visible.size();
  // In "Assistant: Hello\n", the line break is the mark.
  if (marks.end_mark.empty() && closing.end > closing.begin) return closing.end;
  return std::nullopt;
}

struct Narrowed {
  TextRange range;
  bool has_header = false;
  bool has_end_mark = false;
};

// Narrows a turn, or a `generation` block, to what follows its header, up to the end mark.
Narrowed narrow(const TracedText& chat, TextRange turn, const TurnMarks& marks) {
  const std::optional<TextRange> data = data_within(chat, turn);
  const TextRange opening = {.begin = turn.begin, .end = data ? data->begin : turn.end};
  const std::optional<size_t> after_header = position_after_header(chat, opening, marks);
  const size_t begin = after_header.value_or(turn.begin);
  const TextRange closing = {.begin = data ? data->end : begin, .end = turn.end};
  const std::optional<size_t> end = position_after_end_mark(chat, closing, marks);
  return {.range = {.begin = begin, .end = end.value_or(turn.end)},
          .has_header = after_header.has_value(),
          .has_end_mark = end.has_value()};
}

void require_no_other_message(const TracedText& chat, TextRange range, int32_t index) {
  for (const Run& run : chat.runs_from(range.begin)) {
    if (run.begin >= range.end) break;
    if (run.origin.source >= 0 && run.origin.source != index)
      fail("message ", run.origin.source + 1, " is written inside the turn of message ", index + 1);
  }
}

// An end mark that lay in the next turn must not be in two ranges.
void add_range(std::vector<TextRange>& ranges, TextRange range) {
  if (!ranges.empty()) range.begin = std::max(range.begin, ranges.back().end);
  if (range.begin < range.end) ranges.push_back(range);
}

}  // namespace

std::vector<ChatMessage> sample_chat() {
  return {{.role = "user", .content = "Question"},
          {.role = "assistant", .content = "Answer"},
          {.role = "user", .content = "Another question"},
          {.role = "assistant", .content = "Another answer"}};
}

TurnMarks find_marks(const TracedText& whole, const TracedText& prompt, std::string_view eos_token) {
  // The first answer is the plainer one: templates add to the last. Some render only that, though.
  const std::vector<Traces> traces = traces_of_messages(whole, sample_chat().size());
  const Traces& answer = traces[1].data ? traces[1] : traces.back();
  if (!has_data_within_turn(answer)) fail("no loop over the messages writes them one by one");
  TurnMarks marks = {.eos_token = std::string(eos_token)};

  // The model takes over where a prompt ends. But a prompt may go further than a finished turn's opening
  // does, as with "<think>\n", or the template may have no prompt. Then the opening is the header.
  const std::string_view opening = bytes_in(whole, {.begin = answer.turn->begin, .end = answer.data->begin});
  const std::optional<TextRange> question = traces_of_messages(prompt, 1)[0].turn;
  const std::string_view invitation =
      question ? bytes_in(prompt, {.begin = question->end, .end = prompt.size()}) : "";
  if (!is_blank(opening)) {
    const bool invites = !is_blank(invitation);
    if (invites) marks.headers.emplace_back(invitation);
    if (!invites || !opening.starts_with(invitation)) marks.headers.emplace_back(opening);
  }

  // What follows the end of the sequence opens the next turn.
  TextRange closing = {.begin = answer.data->end, .end = answer.turn->end};
  closing.end = position_after(whole, closing, eos_token).value_or(closing.end);
  marks.end_mark = strip_view(bytes_in(whole, closing), Ends::both);
  return marks;
}

std::vector<TextRange> ranges_of_turns(const TracedText& chat, std::span<const ChatMessage> messages,
                                       const TurnMarks& marks) {
  const std::vector<Traces> traces = traces_of_messages(chat, messages.size());
  std::vector<TextRange> found;
  for (int32_t index = 0; index < std::ssize(messages); ++index) {
    if (messages[index].role != "assistant") continue;
    const auto& [turn, data] = traces[index];
    if (data && !has_data_within_turn(traces[index]))
      fail("message ", index + 1, " is written outside its turn");
    if (!turn) continue;
    const Narrowed narrowed = narrow(chat, *turn, marks);
    if (!narrowed.has_header && !marks.headers.empty())
      fail("message ", index + 1, " lacks the usual header");
    if (!narrowed.has_end_mark) fail("message ", index + 1, " has no end mark");
    require_no_other_message(chat, narrowed.range, index);
    found.push_back(narrowed.range);
  }
  std::sort(found.begin(), found.end(),
            [](TextRange left, TextRange right) { return left.begin < right.begin; });
  std::vector<TextRange> ranges;
  for (const TextRange range : found) add_range(ranges, range);
  return ranges;
}

std::vector<TextRange> ranges_of_generation_blocks(const TracedText& chat, const TurnMarks& marks) {
  std::vector<TextRange> blocks;
  jinja::Origin previous;
  for (const Run& run : chat.runs()) {
    const bool continues = previous.generated && previous.turn == run.origin.turn;
    if (run.origin.generated && !continues) blocks.push_back({.begin = run.begin});
    if (run.origin.generated) blocks.back().end = run.end;
    previous = run.origin;
  }
  std::vector<TextRange> ranges;
  for (const TextRange block : blocks) add_range(ranges, narrow(chat, block, marks).range);
  return ranges;
}

}  // namespace graft::chat
