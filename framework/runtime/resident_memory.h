#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Linux gives a page of memory only when it is first written. These tell how much it has given.

namespace graft::runtime {

/// In bytes. Both are 0 if the system does not say.
struct ProcessMemory {
  int64_t all = 0;       ///< Its RSS.
  int64_t of_files = 0;  ///< The part that is mapped from files, as code is.
};

ProcessMemory resident_memory();

/// The bytes of the pages that this memory lies in.
int64_t resident_memory(std::span<const std::byte> memory);

/// Hands the pages of the heap that are free back to the system.
void return_free_heap();
/// Hands back the pages that lie wholly in this memory, whose contents nobody needs any more.
void return_pages(std::span<std::byte> memory);

}  // namespace graft::runtime
