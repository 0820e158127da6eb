#pragma once

#include "tests/fuzz/targets.h"

namespace graft::test {

/// The input is a JPEG, PNG or WebP file, which is checked, decoded and resized.
FuzzTarget image_target();

}  // namespace graft::test
