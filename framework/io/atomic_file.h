#pragma once

#include <functional>
#include <iosfwd>
#include <string>

namespace graft {

/// Makes the file at `path` hold what `write` writes, or leaves it as it was: the bytes go to
/// `path`.partial, which is synced to disk and then renamed. Throws if the disk is full, if `write`
/// throws, or if another process is saving to the same path. A symbolic or hard link is replaced, and the
/// file that it shared keeps its contents.
void write_atomically(const std::string& path, const std::function<void(std::ostream&)>& write);

/// Makes a rename to `file` last through a power cut. Not every file system can, so it reports no failure.
void sync_folder_of(const std::string& file);

}  // namespace graft
