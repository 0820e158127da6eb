#include <filesystem>
#include <functional>
#include <vector>

#include "framework/io/checkpoint.h"
#include "framework/io/loss_curve.h"
#include "framework/io/safetensors.h"
#include "framework/tensor/graph.h"
#include "models/export/onnx.h"
#include "ops/activation.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

namespace fs = std::filesystem;

using Writer = std::function<void(const std::string& path)>;

std::vector<Writer> writers() {
  return {
      [](const std::string& path) { write_checkpoint(path, {}, {}); },
      [](const std::string& path) { write_safetensors(path, {}); },
      [](const std::string& path) { write_loss_curve(path, {}); },
      [](const std::string& path) { export_onnx({{"y", relu(Graph().input("x", {.output = {2}}))}}, path); }};
}

// Makes `link` a link of each kind to a blob, and has each writer write "file".
void expect_blob_kept(const std::string& link) {
  for (const bool is_symbolic : {true, false}) {
    for (const Writer& write : writers()) {
      const ScratchFolder folder;
      const std::string blob = folder.write("blob", "shared");
      if (is_symbolic) {
        fs::create_symlink("blob", folder / link);
      } else {
        fs::create_hard_link(blob, folder / link);
      }
      write(folder / "file");
      write(folder / "plain");
      EXPECT_EQ(read_file(blob), "shared");
      EXPECT_FALSE(fs::is_symlink(folder / "file"));
      EXPECT_EQ(read_file(folder / "file"), read_file(folder / "plain"));
    }
  }
}

TEST(Links, AreReplacedAndNotWrittenThrough) { expect_blob_kept("file"); }

TEST(Links, ALeftoverPartialFileIsNotWrittenThrough) { expect_blob_kept("file.partial"); }

TEST(Links, OneThatLeadsNowhereIsReplaced) {
  const ScratchFolder folder;
  fs::create_symlink("gone", folder / "file");
  write_safetensors(folder / "file", {});
  EXPECT_FALSE(fs::is_symlink(folder / "file"));
  EXPECT_FALSE(fs::exists(folder / "gone"));
}

TEST(Links, ALinkedFolderIsFollowedAndNeverReplaced) {
  const ScratchFolder folder;
  fs::create_directory(folder / "real");
  fs::create_directory_symlink("real", folder / "link");
  write_safetensors(folder / "link/file", {});
  EXPECT_TRUE(fs::exists(folder / "real/file"));
  EXPECT_REFUSED(write_safetensors(folder / "link", {}), "not a regular file");
}

}  // namespace
}  // namespace graft::test
