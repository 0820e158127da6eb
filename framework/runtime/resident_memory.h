#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Linux gives a page of memory only when it is first written. These tell how much it has given.

namespace graft::runtime {

/// The bytes of the whole process, its RSS. It is 0 if the system does not say.
int64_t resident_memory();

/// The bytes of the pages that this memory lies in.
int64_t resident_memory(std::span<const std::byte> memory);

/// Hands the pages of the heap that are free back to the system.
void return_free_heap();

}  // namespace graft::runtime
