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
// and one that is too small need not, so the larger one is taken as meant wherever it is plausible.
void refuse_other_scale(const Table& table, const TableColumn& column, const std::vector<double>& values,
                        const Scaling& trained, bool had_signs) {
  constexpr double plausible = 3;
  const auto first = std::ranges::find_if(values, [](double value) { return std::abs(value) > 0; });
  const double larger = had_signs ? 1 : 100;
  const bool means_larger =
      distance(values, larger, trained) <= std::max(plausible, distance(values, larger / 100, trained));
  if (first == values.end() || means_larger == had_signs) return;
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
