// What the parsers refer to in parts of the library that this program leaves out.
#include <stdexcept>

#include "framework/runtime/threads.h"
#include "models/data/folder_preprocessing.h"

namespace graft {

// The library asks OpenMP for this number, and the environment has no OpenMP for Clang.
int runtime::thread_count(int /*wanted*/) { return 1; }

// It needs the model families, and the targets give preprocessing only as a checkpoint's bytes.
Preprocessing folder_preprocessing(const Settings& /*model*/, const std::string& /*folder*/) {
  throw std::logic_error("no fuzz target reads a folder's preprocessing");
}

}  // namespace graft
