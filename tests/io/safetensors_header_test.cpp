#include <span>
#include <string>
#include <vector>

#include "framework/base/text.h"
#include "framework/io/safetensors.h"
#include "tests/support/array_files.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

Safetensors with_header(const std::string& header) {
  return Safetensors(Blob("a.safetensors", safetensors_file(header, raw_bytes<float>({1.5}))));
}

TEST(SafetensorsHeader, MayHaveWhiteSpaceAtBothEnds) {
  for (const char* space : {"   ", "\n\t\r "}) {
    Safetensors file =
        with_header(text(space, R"({"a": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}})", space));
    std::vector<float> values(1);
    file.read("a", std::as_writable_bytes(std::span(values)));
    EXPECT_EQ(values[0], 1.5);
  }
}

TEST(SafetensorsHeader, MustBeAnObject) {
  EXPECT_REFUSED(with_header("    "), "is not a safetensors file");
  EXPECT_REFUSED(with_header("  []"), "is not a safetensors file");
}

}  // namespace
}  // namespace graft::test
