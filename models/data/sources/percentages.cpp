#include <algorithm>
#include <cmath>

#include <graft/io/file_error.h>
#include <graft/models/data/sources/percentages.h>

namespace graft {
namespace {

// In deviations of the training data, if the values were multiplied by the factor.
double distance(const std::vector<double>& values, double factor, const Scaling& trained) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += std::abs(trained.apply(factor * value));
    ++count;
  }
  return sum / count;
}

// "50%" may rightly come back as "0.5", but not as "50". A reading that is 100 times too large lies far out,
// and one that is too small need not, so the smaller one has to be much nearer to be believed.
bool is_meant_as_written(const std::vector<double>& values, const Scaling& trained, bool had_signs) {
  constexpr double plausible = 3;
  constexpr double much = 10;
  const double as_written = distance(values, 1, trained);
  return had_signs ? as_written <= std::max(plausible, distance(values, 0.01, trained))
                   : distance(values, 100, trained) > std::max(plausible, much * as_written);
}

void refuse_other_scale(const Table& table, const TableColumn& column, const std::vector<double>& values,
                        const Scaling& trained, bool had_signs) {
  const auto first = std::ranges::find_if(values, [](double value) { return std::abs(value) > 0; });
  if (first == values.end() || is_meant_as_written(values, trained, had_signs)) return;
  throw table.cell_error(column, first - values.begin(),
                         text(had_signs ? "has no percent sign, which the training data had"
                                        : "has a percent sign, which the training data had not",
                              ", so it may be 100 times too ", had_signs ? "large" : "small",
                              "; write the column as it was there"));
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
                           had_signs ? "" : " had no percent signs in training, and",
                           " holds percentages, which are divided by 100: 50% is 0.5"));
    } else if (had_signs) {
      notes.push_back(text(table.file, ": column ", in_quotes(column.name),
                           " held percentages in training, so 0.5 is 50%"));
    }
  };
  for (const Column& column : preprocessing.columns) {
    if (column.categories.empty()) check(column.name, column.scaling);
  }
  if (has_target && preprocessing.task == Task::regress)
    check(preprocessing.target, preprocessing.target_scaling);
}

}  // namespace graft
