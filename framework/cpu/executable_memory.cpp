#include "framework/cpu/executable_memory.h"

#include <cstddef>

#include <sys/mman.h>

namespace graft::cpu {

bool may_run_generated_code() {
  constexpr size_t bytes = 1;  // The system rounds it up to a page.
  void* const page = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  // A system may allow one of the two ways in which code generators protect their pages, and not the other.
  const bool may_run = mprotect(page, bytes, PROT_READ | PROT_EXEC) == 0 &&
                       mprotect(page, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
  munmap(page, bytes);
  return may_run;
}

}  // namespace graft::cpu
