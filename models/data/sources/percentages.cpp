#include <algorithm>
#include <cmath>

#include <graft/io/file_error.h>
#include <graft/models/data/sources/percentages.h>

namespace graft {
namespace {

// "50%" may rightly come back as "0.5", but not as "50". A factor of 10 lies midway between the two.
void refuse_other_scale(const Table& table, const TableColumn& column, const std::vector<double>& values,
                        const Scaling& trained, bool had_signs) {
  const auto telling = std::ranges::find_if(values, [](double value) { return std::abs(value) > 0; });
  if (telling == values.end()) return;
  double squares = 0;
  int64_t count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    squares += value * value;
    ++count;
  }
  const double ratio =
      std::sqrt(squares / static_cast<double>(count)) / std::hypot(trained.mean, trained.deviation);
  if (had_signs ? ratio < 10 : ratio > 0.1) return;
  throw table.cell_error(column, telling - values.begin(),
                         had_signs ? "has no percent sign, and the model was trained on percentages, which "
                                     "are divided by 100; add the signs"
                                   : "is divided by 100, and the model was trained on larger numbers without "
                                     "percent signs; remove the signs");
}

}  // namespace

void check_percentages(const Table& table, bool has_target, Preprocessing& preprocessing,
                       NumberReader& numbers, std::vector<std::string>& notes) {
  const auto check = [&](const std::string& name, const Scaling& scaling) {
    const TableColumn& column = table.column(name);
    const bool has_signs = std::ranges::any_of(column.cells, is_percentage);
    const bool had_signs = preprocessing.had_percent_signs.try_emplace(name, has_signs).first->second;
    if (has_signs != had_signs) refuse_other_scale(table, column, numbers.read(column), scaling, had_signs);
    if (has_signs) {
      notes.push_back(text(table.file, ": column ", in_quotes(column.name),
                           " holds percentages, which are divided by 100: 50% is 0.5"));
    }
  };
  for (const Column& column : preprocessing.columns) {
    if (column.categories.empty()) check(column.name, column.scaling);
  }
  if (has_target && preprocessing.task == Task::regress)
    check(preprocessing.target, preprocessing.target_scaling);
}

}  // namespace graft
