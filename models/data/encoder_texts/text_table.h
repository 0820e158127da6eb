#pragma once

#include <string>
#include <vector>

#include "framework/io/table.h"
#include "models/data/detail/sources.h"

namespace graft {

/// A file of texts as a table, whatever its format.
struct TextTable {
  Table table;         ///< It may lack the columns that were not asked for.
  std::string header;  ///< "line 1 has 'message', 'team'", with all the file's columns.
  std::vector<std::string> notes;
};

/// Reads these columns of a table or keys of a .jsonl file, where a key that is absent or null is an empty
/// cell. A .txt file is the first of them, with a text on each line. Throws if the file has no rows, or lacks
/// a column; `advice` then ends the message.
TextTable read_text_table(const Blob& file, SourceKind kind, const std::vector<std::string>& columns,
                          const std::string& advice);

/// Removes the rows that are not marked, with the note "FILE: rows WHICH are left out: ...". Throws if none
/// is left.
void leave_out_rows(TextTable& texts, const std::vector<bool>& kept, const std::string& which);

/// For a reader who expects the result of the file's row n in row n.
void note_empty_lines(TextTable& texts);

}  // namespace graft
