#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/train/objective.h"

namespace graft {

/// How a classifier does on one class. A ratio of 0 to 0 counts as 0.
struct ClassScores {
  int32_t label = 0;
  std::string name;       ///< The label's digits, if classes have no names.
  int64_t count = 0;      ///< Samples of this class.
  int64_t predicted = 0;  ///< Samples that were taken for it.
  int64_t right = 0;      ///< Samples that are both.

  double precision() const;
  double recall() const;
  double f1() const;
};

/// Samples of one class that were taken for another. Both are places in `ClassReport::classes`.
struct Confusion {
  size_t actual = 0;
  size_t predicted = 0;
  int64_t count = 0;
};

/// A confusion matrix, without the cells that are 0, and what follows from it.
struct ClassReport {
  /// Those that occur or are predicted, in the order of their labels. scikit-learn reports on the same.
  std::vector<ClassScores> classes;
  std::vector<Confusion> confusions;  ///< The most frequent first.

  /// The mean of the classes' F1.
  double macro_f1() const;
};

/// Compares each sample's label with its prediction. A negative label is ignored.
ClassReport class_report(std::span<const int32_t> labels, std::span<const int32_t> predictions,
                         std::span<const std::string> class_names = {});

/// Makes the objective collect these two, each an i32 for each sample. Validation then scores "macro_f1", and
/// a run's folder gets confusion.svg.
void collect_classes(Objective& objective, const Tensor& labels, const Tensor& predictions);

/// Of the rows that `collect_classes` asked for, if it did.
std::optional<ClassReport> class_report(const Collected& rows, std::span<const std::string> class_names = {});

}  // namespace graft
