#include <filesystem>

#include <sys/resource.h>

#include "framework/io/atomic_file.h"
#include "tests/support/file_size_limit.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

std::string counting_bytes(size_t count) {
  std::string period;
  for (int i = 0; i < 251; ++i) period += static_cast<char>(i);
  std::string bytes;
  while (bytes.size() < count) bytes += period;
  return bytes.substr(0, count);
}

TEST(LargeSaves, HoldEveryByteWhereverTheyEnd) {
  const ScratchFolder folder;
  folder.write("file.partial", counting_bytes(10 << 20));  // As a killed save leaves it.
  for (const size_t size : {0, 1, 4 << 20, (4 << 20) + 1, (9 << 20) + 77}) {
    const std::string bytes = counting_bytes(size);
    write_atomically(folder / "file", [&](std::ostream& out) { out << bytes; });
    EXPECT_TRUE(read_file(folder / "file") == bytes) << size;
  }
}

TEST(LargeSaves, ThatRunOutOfRoomLeaveTheOldFile) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  const std::string bytes = counting_bytes(9 << 20);
  for (const rlim_t room : {(5 << 20) + 3, 6 << 20, (8 << 20) + 5}) {
    const std::string refusal = refusal_of([&] {
      const FileSizeLimit full_disk(room);
      write_atomically(path, [&](std::ostream& out) { out << bytes; });
    });
    EXPECT_THAT(refusal, testing::HasSubstr("cannot write: File too large"));
    EXPECT_EQ(read_file(path), "old");
    EXPECT_FALSE(std::filesystem::exists(path + ".partial"));
  }
}

}  // namespace
}  // namespace graft::test
