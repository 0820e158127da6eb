#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/table.h"
#include "models/data/detail/scaling_fitter.h"
#include "models/data/open_data.h"
#include "models/data/tables/categories.h"
#include "models/data/tables/column_kind.h"
#include "models/data/tables/number_reader.h"

namespace graft {

/// What fitting a table's target and fitting its inputs share.
class TableFitting {
 public:
  /// All three must outlive it.
  TableFitting(const Table& table, const DataOptions& options, std::vector<std::string>& notes);

  const Table& table() const { return table_; }
  const DataOptions& options() const { return options_; }
  /// Those that are not held out for validation.
  const std::vector<int64_t>& train_rows() const { return train_rows_; }
  /// By name, of the columns that `read_numbers` has read.
  const std::map<std::string, std::string>& units() const { return units_; }

  bool is_ignored(const TableColumn& column) const { return ignored_.contains(&column); }
  bool is_called_categorical(const TableColumn& column) const { return categorical_.contains(&column); }
  /// What the user calls it, or else what it looks like.
  ColumnKind kind_for(const TableColumn& column) const;

  /// One for each row, and NaN where it is missing.
  std::vector<double> read_numbers(const TableColumn& column);
  /// Over those of the values that are in training rows and not missing.
  ScalingFitter fit_on_training(const std::vector<double>& values) const;

  /// Notes the spellings that were merged, and the names that differ only in letter case.
  std::vector<std::string> names_of(const std::vector<Category>& categories, const TableColumn& column);

  /// Tells the user "FILE: column 'NAME' REMARK".
  void note(const TableColumn& column, std::string_view remark);

 private:
  const Table& table_;
  const DataOptions& options_;
  std::vector<std::string>& notes_;
  NumberReader numbers_;
  std::vector<int64_t> train_rows_;
  std::set<const TableColumn*> ignored_;
  std::set<const TableColumn*> categorical_;
  std::map<std::string, std::string> units_;
};

/// As names, codes and free text are: nothing learnt about one row would carry over to another.
bool are_mostly_unique(int64_t distinct, int64_t count);

}  // namespace graft
