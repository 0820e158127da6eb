// Hands one fuzz target to libFuzzer: `graft_fuzz TARGET CORPUS [FLAGS]`. A file in place of the corpus is
// run once. Without arguments, it lists the targets.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

using graft::test::FuzzTarget;

const FuzzTarget* target = nullptr;

void add_examples(const std::filesystem::path& corpus) {
  create_directories(corpus);
  for (size_t i = 0; i < target->examples.size(); ++i)
    std::ofstream(corpus / ("example-" + std::to_string(i)), std::ios::binary) << target->examples[i];
}

}  // namespace

// NOLINTBEGIN: libFuzzer fixes these signatures.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  static const std::vector<FuzzTarget> targets = graft::test::fuzz_targets();
  char** const words = *arguments;
  const auto found = std::ranges::find(targets, *count < 3 ? "" : words[1], &FuzzTarget::name);
  if (found == targets.end()) {
    for (const FuzzTarget& each : targets) std::cout << each.name << '\n';
    std::exit(*count == 1 ? 0 : 2);
  }
  target = &*found;
  if (!std::filesystem::is_regular_file(words[2])) add_examples(words[2]);
  std::rotate(words + 1, words + 2, words + (*count)--);  // libFuzzer would take the name for a corpus.
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->accepts({data, data + size});
  return 0;
}
// NOLINTEND
