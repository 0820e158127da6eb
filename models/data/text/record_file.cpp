#include "models/data/text/record_file.h"

#include <algorithm>
#include <set>
#include <utility>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/text/json_records.h"

namespace graft {
namespace {

// The columns to read

TextColumns trained_columns(const DataOptions& options) {
  return options.preprocessing ? options.preprocessing->tokenized.value_or(TextColumns{}) : TextColumns{};
}

/// `has` tells whether the file has a column.
template <class Has>
TextColumns columns_to_read(const DataOptions& options, const Has& has) {
  const TextColumns trained = trained_columns(options);
  TextColumns columns{.text = options.text, .response = options.response};
  const bool repeats_training = columns.text.empty() && std::ranges::all_of(trained.text, has);
  if (repeats_training) columns.text = trained.text;

  if (options.purpose == Purpose::predict) return {.text = columns.text};
  const bool asks_for_answers_alone = std::ranges::count(options.text, trained.response) > 0;
  const bool evaluates_answers =
      options.purpose == Purpose::evaluate && has(trained.response) && !asks_for_answers_alone;
  if (columns.response.empty() && !columns.text.empty() && (repeats_training || evaluates_answers))
    columns.response = trained.response;
  if (!columns.response.empty() && columns.text.size() != 1)
    throw Error(text(option_text("response"), " needs the question's column, as one ", option_text("text")));
  return columns;
}

// To predict, a named column is a question, unless the model was tuned to continue such a column.
bool holds_questions(const TextColumns& columns, const DataOptions& options) {
  if (options.purpose != Purpose::predict) return !columns.response.empty();
  const TextColumns trained = trained_columns(options);
  return trained.text.empty() || !trained.response.empty();
}

// The members of a record

void append_messages(const JsonLine& members, const std::string& key, TextRecord& record) {
  const std::string& list = member_named(members, key).text;
  try {
    for (ChatMessage& message : parse_messages(list)) record.messages.push_back(std::move(message));
  } catch (const Error& fault) {
    throw Error(text(in_quotes(key), ": ", fault.what()));
  }
  if (record.messages.empty()) throw Error(text(in_quotes(key), " is an empty list"));
}

ChatOptions chat_options_of(const JsonLine& members) {
  const auto json = [&](const std::string& key) { return members.contains(key) ? members.at(key).text : ""; };
  return {.tools = json("tools"), .variables = json("chat_template_kwargs")};
}

}  // namespace

RecordFile::RecordFile(const Blob& file, SourceKind kind, const DataOptions& options)
    : name_(file.name()), kind_(kind), reads_answers_(options.purpose != Purpose::predict) {
  if (kind == SourceKind::table) {
    read_rows(file, options);
  } else if (kind == SourceKind::text) {
    text_ = checked_text(file);
    places_.push_back({.line = 1, .bytes = text_.bytes().size()});
    return;
  } else {
    text_ = checked_text(file);
    for (const auto& [number, words] : filled_lines(text_.bytes()))
      places_.push_back({.line = number, .start = words.data(), .bytes = words.size()});
  }
  if (places_.empty()) throw file_error(name_, "has no records");

  JsonLine first;
  try {
    first = members_of(0);
  } catch (const Error& fault) {
    throw file_error(name_, "line ", line(0), ": ", fault.what());
  }
  if (kind == SourceKind::json_lines)
    columns_ = columns_to_read(options, [&](const std::string& key) { return first.contains(key); });
  columns_hold_questions_ = holds_questions(columns_, options);
}

// Keeps only the columns that are read, under the names by which they are asked for.
void RecordFile::read_rows(const Blob& file, const DataOptions& options) {
  const std::vector<std::string> usual{"text", "prompt", "completion", "messages", "tools"};
  const auto names_in = [](TextColumns columns) {
    if (!columns.response.empty()) columns.text.push_back(columns.response);
    return columns.text;
  };
  std::vector<std::string> expected = names_in({.text = options.text, .response = options.response});
  if (options.text.empty()) {
    for (const auto& names : {names_in(trained_columns(options)), usual})
      expected.insert(expected.end(), names.begin(), names.end());
  }
  try {
    table_ = read_table(file, expected, TableOf::texts);
  } catch (const NoHeader& fault) {
    if (!options.text.empty()) throw;
    throw Error(text(fault.what(), "; name the columns with ", option_text("text"), " and ",
                     option_text("response")));
  }

  std::set<std::string> keys;
  for (const TableColumn& column : table_.columns) keys.insert(name_key(column.name));
  const auto has = [&](const std::string& name) { return !name.empty() && keys.contains(name_key(name)); };
  columns_ = columns_to_read(options, has);
  std::vector<std::string> wanted = names_in(columns_);
  if (wanted.empty()) std::ranges::copy_if(usual, std::back_inserter(wanted), has);

  std::vector<TableColumn> kept;
  for (const std::string& name : wanted) kept.push_back({.name = name, .cells = table_.column(name).cells});
  table_.columns = std::move(kept);
  for (int64_t row = 0; row < table_.rows(); ++row) {
    Place& place = places_.emplace_back(Place{.line = table_.lines[row]});
    for (const TableColumn& column : table_.columns) place.bytes += column.cells[row].size();
  }
}

JsonLine RecordFile::members_of(size_t record) const {
  if (kind_ == SourceKind::json_lines)
    return read_json_record({places_[record].start, places_[record].bytes});
  JsonLine members;
  for (const TableColumn& column : table_.columns) members[column.name] = {.text = column.cells[record]};
  return members;
}

TextRecord RecordFile::read(size_t record) const {
  if (kind_ == SourceKind::text) return {.texts = {std::string(text_.bytes())}};
  const JsonLine members = members_of(record);
  return columns_.text.empty() ? by_usual_keys(members) : by_columns(members);
}

TextRecord RecordFile::by_columns(const JsonLine& members) const {
  TextRecord record{.is_question = columns_hold_questions_};
  for (const std::string& key : columns_.text) record.texts.push_back(text_named(members, key));
  if (!columns_.response.empty()) record.response = text_named(members, columns_.response);
  return record;
}

TextRecord RecordFile::by_usual_keys(const JsonLine& members) const {
  TextRecord record{.chat = chat_options_of(members)};
  const bool has_prompt = members.contains("prompt");
  if (members.contains("messages")) {
    append_messages(members, "messages", record);
  } else if (has_prompt && members.at("prompt").kind == JsonLineMember::Kind::list) {
    append_messages(members, "prompt", record);
    record.given_turns = std::ranges::count(record.messages, "assistant", &ChatMessage::role);
    if (reads_answers_) append_messages(members, "completion", record);
  } else if (has_prompt && (members.contains("completion") || !members.contains("text"))) {
    record.texts = {text_named(members, "prompt")};
    record.is_question = true;
    if (reads_answers_) record.response = text_named(members, "completion");
  } else if (members.contains("text")) {
    record.texts = {text_named(members, "text")};
  } else {
    throw Error(text("has neither 'messages', nor 'prompt' and 'completion', nor 'text'; it has ",
                     keys_in_words(members), "; name the keys with ", option_text("text"), " and ",
                     option_text("response")));
  }
  return record;
}

}  // namespace graft
