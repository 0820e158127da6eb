#include "framework/runtime/resident_memory.h"

#include <algorithm>
#include <fstream>
#include <memory>
#include <vector>

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "framework/base/rounding.h"

namespace graft::runtime {

ProcessMemory resident_memory() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  int64_t file_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages >> file_pages;
  const int64_t page = sysconf(_SC_PAGESIZE);
  return {.all = resident_pages * page, .of_files = file_pages * page};
}

int64_t resident_memory(std::span<const std::byte> memory) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const size_t into_page = reinterpret_cast<uintptr_t>(memory.data()) % page;
  const size_t bytes = into_page + memory.size();
  std::vector<unsigned char> flags(divide_up(static_cast<int64_t>(bytes), page));
  if (mincore(const_cast<std::byte*>(memory.data() - into_page), bytes, flags.data()) != 0) return 0;
  return page * std::ranges::count_if(flags, [](unsigned char flag) { return (flag & 1U) != 0; });
}

void return_free_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void return_pages(std::span<std::byte> memory) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = memory.data();
  size_t bytes = memory.size();
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes - bytes % page, MADV_DONTNEED);
}

}  // namespace graft::runtime
