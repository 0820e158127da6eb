#include <filesystem>
#include <map>
#include <string>

#include "graft.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> contents_of(const std::string& folder) {
  std::map<std::string, std::string> contents;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    contents[entry.path().filename()] = read_file(entry.path());
  return contents;
}

void train(const FitOptions& options) {
  Job({.data = {.source = "spirals"}, .model = {.hidden = {4}}, .recipe = {.steps = 6}}).fit(options);
}

TEST(RunFolder, ACopyMadeOfLinksLeavesTheOriginalAsItWas) {
  const ScratchFolder folder;
  int steps = 0;
  train({.out = folder / "original", .should_stop = [&] { return ++steps == 3; }});
  const auto original = contents_of(folder / "original");

  for (const auto links : {fs::copy_options::create_symlinks, fs::copy_options::create_hard_links}) {
    for (const ExistingRun existing : {ExistingRun::resume, ExistingRun::overwrite}) {
      const ScratchFolder copy;
      for (const auto& [name, bytes] : original) fs::copy(folder / ("original/" + name), copy / name, links);
      train({.out = copy.path(), .existing = existing});
      EXPECT_TRUE(contents_of(folder / "original") == original);
      EXPECT_TRUE(read_file(copy / "last.ckpt") != original.at("last.ckpt"));
    }
  }
}

}  // namespace
}  // namespace graft::test
