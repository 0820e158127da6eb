#pragma once

#include <string>

#include "models/train/class_report.h"

namespace graft {

/// The confusion matrix as an SVG document: a row for each class, and a column for each prediction. Of more
/// than 100 classes, it shows the 50 in the most frequent confusions, and one column for all other
/// predictions.
std::string confusion_svg(const ClassReport& report);

}  // namespace graft
