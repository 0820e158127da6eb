#include "models/data/encoder_texts/text_target.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "models/data/detail/samples.h"
#include "models/data/predictions.h"
#include "models/data/tables/categories.h"
#include "models/data/tables/encode_table.h"
#include "models/data/tables/fit_target.h"
#include "models/data/tables/missing_targets.h"
#include "models/data/tables/units.h"
#include "models/families/folders/labels.h"
#include "models/families/folders/model_config.h"

namespace graft {
namespace {

bool was_trained_on(const TableColumn& target, const Preprocessing& model) {
  return !model.target.empty() && name_key(model.target) == name_key(target.name);
}

// The export of a regression has its target's name as its only label.
bool is_label_of_folder(const TableColumn& target, const Preprocessing& model) {
  if (!model.target.empty() || !model.files.contains(config_file)) return false;
  ModelConfig config(model.files.at(config_file), config_file);
  const std::vector<std::string> labels = label_names(config);
  return labels.size() == 1 && name_key(labels[0]) == name_key(target.name);
}

bool head_predicts(const TableColumn& target, const DataOptions& options) {
  const Preprocessing& model = options.preprocessing.value();
  if (options.task.value_or(model.task) != model.task) return false;
  if (model.task == Task::regress) return was_trained_on(target, model) || is_label_of_folder(target, model);

  std::vector<int64_t> all_rows(target.cells.size());
  std::iota(all_rows.begin(), all_rows.end(), 0);
  std::vector<std::string> classes;
  for (const Category& category :
       find_categories(target, all_rows, missing_spellings(target, KindFrom::cells)))
    classes.push_back(category.name);
  return keeps_classes(options, classes);
}

void fit_new_head(TextTable& texts, const TableColumn& target, DataOptions options, Preprocessing& model) {
  // Numbers that were classes stay classes when there is one more of them.
  if (!options.task && was_trained_on(target, model)) options.task = model.task;
  options.preprocessing.reset();
  drop_rows_without(target, texts.table, options, texts.notes);

  options.valid_fraction = valid_share_of_texts(options, texts.table.rows());
  TableFitting fitting(texts.table, options, texts.notes);
  const Preprocessing fitted = fit_target(fitting, target);
  model = model.without_head();
  model.task = fitted.task;
  model.outputs = fitted.outputs;
  model.target_scaling = fitted.target_scaling;
  model.class_names = fitted.class_names;
  model.units = fitting.units();
}

// Data for a published classifier often have its classes' numbers, as in 0 for "NEGATIVE".
Preprocessing as_the_column_names_classes(TextTable& texts, const TableColumn& target,
                                          const Preprocessing& model) {
  Preprocessing reading{
      .task = model.task, .target_scaling = model.target_scaling, .class_names = model.class_names};
  const bool is_published_classifier = model.task == Task::classify && model.target.empty();
  if (!is_published_classifier) return reading;
  const auto is_class = [](int32_t id) { return id >= 0; };
  if (std::ranges::any_of(category_ids(target, model.class_names), is_class)) return reading;

  std::vector<std::string> numbers;
  for (int64_t id = 0; id < model.outputs; ++id) numbers.push_back(text(id));
  const bool starts_with_number = is_class(category_ids({.cells = {target.cells[0]}}, numbers)[0]);
  if (model.class_names.empty() || starts_with_number) reading.class_names = numbers;
  // The data may count from 1, or the other way round.
  if (!model.class_names.empty() && starts_with_number) {
    texts.notes.push_back(text(texts.table.file, ": ", in_quotes(target.name),
                               " is read as the numbers of the model's labels, from 0 for ",
                               in_quotes(model.class_names.front()), " to ", numbers.back(), " for ",
                               in_quotes(model.class_names.back())));
  }
  return reading;
}

// A rare class that is only among the validation data is no reason not to train.
void leave_out_unknown_classes(TextTable& texts, const TableColumn& target, const Preprocessing& model) {
  std::vector<bool> is_known;
  for (const int32_t id : category_ids(target, model.class_names)) is_known.push_back(id >= 0);
  const auto unknown = std::find(is_known.begin(), is_known.end(), false);
  if (unknown == is_known.end()) return;
  const std::string example = in_quotes(target.cells[unknown - is_known.begin()]);
  leave_out_rows(texts, is_known, text("of a class that the training data lack, such as ", example, ','));
}

}  // namespace

Array read_text_target(TextTable& texts, const std::string& target, const DataOptions& options,
                       Preprocessing& preprocessing) {
  Table& table = texts.table;
  const TableColumn& column = table.column(target);
  const bool trains = options.purpose == Purpose::train;
  if (trains && !head_predicts(column, options)) {
    fit_new_head(texts, column, options, preprocessing);
  } else {
    drop_rows_without(column, table, options, texts.notes);
  }
  if (trains && is_multi_label(options.preprocessing.value()))
    texts.notes.push_back(
        text(options.model, ": gives a text any number of labels, and is now trained to choose one"));
  if (trains) preprocessing.target = column.name;
  if (is_validation_source(options) && preprocessing.task == Task::classify)
    leave_out_unknown_classes(texts, column, preprocessing);

  NumberReader numbers(table, options.decimal, preprocessing.decimal);
  Array y = encode_target(table, column, as_the_column_names_classes(texts, column, preprocessing), numbers);
  if (preprocessing.task == Task::regress && was_trained_on(column, preprocessing))
    check_units(table, options.purpose, preprocessing, texts.notes);
  return y;
}

double valid_share_of_texts(const DataOptions& options, int64_t rows) {
  if (options.valid_fraction) return options.valid_share();
  if (rows < 2) return 0;
  // So many tell an accuracy near 90% to about 1.5 points, and each is a row less to learn from.
  constexpr double enough_rows = 400;
  constexpr double least_share = 0.01;
  const double enough = std::max(least_share, enough_rows / static_cast<double>(rows));
  return std::min(options.valid_share(), enough);
}

}  // namespace graft
