#pragma once

#include "models/data/tables/fitting.h"

namespace graft {

/// Chooses the task, and fits the target's scaling or finds its classes. The result has no inputs yet.
Preprocessing fit_target(TableFitting& fitting, const TableColumn& target);

}  // namespace graft
