#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {

/// Whether the name ends as that of a JPEG, PNG or WebP file does, in either case.
bool is_named_as_photo(std::string_view name);

/// Whether the file is named as a photo, or starts as one does. It may still be damaged.
bool is_photo_file(const std::string& path);

/// Finds the photos of a source, and keeps a record of all that it passes over. Paths come in the order of
/// their names' bytes, and so in the same order on every system.
class PhotoFinder {
 public:
  struct Contents {
    std::vector<std::string> photos;
    std::vector<std::string> folders;
  };

  explicit PhotoFinder(std::string source) : source_(std::move(source)) {}

  /// What lies right in the folder.
  Contents list(const std::string& folder);
  /// The photos in the folder and below it. Links are followed, but each folder is read once.
  std::vector<std::string> photos_below(const std::string& folder);

  /// What was left out, but for the files that operating systems leave about.
  std::vector<std::string> notes() const;
  /// Throws that the folder has no photos, and says what it has instead.
  [[noreturn]] void refuse_as_empty(const std::string& folder) const;

 private:
  bool leads_back(const std::string& link) const;

  std::string source_;
  std::vector<std::string> hidden_;
  std::vector<std::string> other_files_;
  std::vector<std::string> repeated_folders_;
};

/// The last part of a path.
std::string last_name(const std::string& path);

/// "a, b, c and 7 more"
std::string first_few(const std::vector<std::string>& paths);

}  // namespace graft
