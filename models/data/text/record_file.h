#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/blob.h"
#include "framework/io/json.h"
#include "framework/io/table.h"
#include "models/data/chat/chat_template.h"
#include "models/data/detail/sources.h"

namespace graft {

/// One line of a .jsonl file, or one row of a table: a chat if it has messages, and otherwise texts.
struct TextRecord {
  std::vector<std::string> texts;       ///< One, or a pair.
  bool is_question = false;             ///< Whether the text is to be answered, and not just continued.
  std::optional<std::string> response;  ///< The answer to learn.

  std::vector<ChatMessage> messages;
  size_t given_turns = 0;  ///< So many of the assistant's first turns are a part of the prompt.
  ChatOptions chat;
};

/// The records of a file, by number. A .txt file is one record. docs/data.md has the rules.
class RecordFile {
 public:
  /// Throws if the file has no records.
  RecordFile(const Blob& file, SourceKind kind, const DataOptions& options);

  const std::string& name() const { return name_; }
  size_t size() const { return places_.size(); }
  int64_t line(size_t record) const { return places_[record].line; }
  size_t bytes(size_t record) const { return places_[record].bytes; }

  /// 1, unless it is a table below a title.
  int64_t header_line() const { return table_.header_line; }

  /// Those that the options name or, by default, those that the model was trained on, if the file has them.
  const TextColumns& columns() const { return columns_; }

  /// Any number of threads may call it. An error leaves it to the caller to name the file and the line.
  TextRecord read(size_t record) const;

 private:
  struct Place {
    int64_t line = 0;
    const char* start = nullptr;  ///< In `text_`.
    size_t bytes = 0;
  };

  void read_rows(const Blob& file, const DataOptions& options);
  JsonLine members_of(size_t record) const;
  TextRecord by_columns(const JsonLine& members) const;
  TextRecord by_usual_keys(const JsonLine& members) const;

  std::string name_;
  SourceKind kind_;
  bool reads_answers_;
  Blob text_;
  Table table_;
  std::vector<Place> places_;
  TextColumns columns_;
  bool columns_hold_questions_ = false;
};

}  // namespace graft
