#pragma once

#include "models/data/dataset.h"

namespace graft {

/// Whether its samples are records that list their targets, in the fields "rows" and "rows_y".
bool lists_targets(const Dataset& data);

/// The same records, with less spare room in those lists, so that fewer logits are computed. A batch's
/// targets then run on from one record's row into the next, which suits only a loss that treats all alike.
SharedDataset with_dense_targets(SharedDataset records);

}  // namespace graft
