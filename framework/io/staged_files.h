#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace graft {

/// Puts files that only work together into `folder`, which is made if need be. `write` writes them into the
/// subfolder that it is given, so a full disk or a kill changes none of the folder's own files. Then they
/// move up. Readers must need `key_file`: an older one goes first and the new one comes last, so no mixture
/// of old and new files ever loads. Throws if another process is doing the same there.
void write_staged(const std::filesystem::path& folder, const std::string& key_file,
                  const std::function<void(const std::filesystem::path& stage)>& write);

}  // namespace graft
