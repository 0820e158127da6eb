#pragma once

#include "framework/ir/code.h"

namespace graft::scheduler {

/// The last step of `choose_layouts`: copies the images that could not be stored as their convolutions need.
void copy_images(ir::Program& program);

}  // namespace graft::scheduler
