// The library asks OpenMP for this number, and the environment has no OpenMP for Clang.
#include "framework/runtime/threads.h"

int graft::runtime::thread_count(int /*wanted*/) { return 1; }
