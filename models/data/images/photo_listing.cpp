#include "models/data/images/photo_listing.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <span>

#include "framework/io/blob.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/images/image_file.h"
#include "framework/io/unicode.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// What macOS, Windows and network drives put into folders. Some of these hold thumbnails.
bool is_litter(const std::string& name) {
  constexpr auto names = std::to_array<std::string_view>(
      {".ds_store", ".localized", "__macosx", "icon\r", "thumbs.db", "ehthumbs.db", "desktop.ini",
       "$recycle.bin", "system volume information", "@eadir"});
  return name.starts_with("._") || std::ranges::count(names, join(name, "", ascii_lower_case)) > 0;
}

/// Without links, and with a '/' at its end.
std::string real_folder(const fs::path& folder) {
  std::error_code fault;
  const fs::path real = fs::canonical(folder, fault);
  if (fault) throw file_error(folder.native(), "cannot list: ", fault.message());
  return real / "";
}

}  // namespace

bool is_named_as_photo(std::string_view name) {
  constexpr auto endings =
      std::to_array<std::string_view>({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"});
  const std::string lower = join(name, "", ascii_lower_case);
  return std::ranges::any_of(endings, [&](std::string_view ending) { return lower.ends_with(ending); });
}

bool is_photo_file(const std::string& path) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) return false;  // To open a pipe is to wait for it.
  if (is_named_as_photo(path)) return true;
  try {
    return is_image(Blob::map_file(path).bytes());
  } catch (const Error&) {
    return false;  // Such as a link that leads nowhere.
  }
}

// To a folder that holds the link itself, or the whole source.
bool PhotoFinder::leads_back(const std::string& link) const {
  const std::string target = real_folder(link);
  return real_folder(fs::path(link).parent_path()).starts_with(target) ||
         real_folder(source_).starts_with(target);
}

PhotoFinder::Contents PhotoFinder::list(const std::string& folder) {
  std::vector<std::string> names = names_in(folder);
  std::ranges::sort(names);
  Contents contents;
  for (const std::string& name : names) {
    if (is_litter(name)) continue;
    const std::string path = fs::path(folder) / name;
    std::error_code ignored;
    if (name.starts_with('.')) {
      hidden_.push_back(path);
    } else if (fs::is_directory(path, ignored)) {
      (leads_back(path) ? repeated_folders_ : contents.folders).push_back(path);
    } else {
      (is_photo_file(path) ? contents.photos : other_files_).push_back(path);
    }
  }
  return contents;
}

std::vector<std::string> PhotoFinder::photos_below(const std::string& folder) {
  std::vector<std::string> photos;
  std::set<std::string> seen;
  for (std::vector<std::string> waiting{folder}; !waiting.empty();) {
    const std::string next = std::move(waiting.back());
    waiting.pop_back();
    if (!seen.insert(real_folder(next)).second) {
      repeated_folders_.push_back(next);
      continue;
    }
    const Contents contents = list(next);
    photos.insert(photos.end(), contents.photos.begin(), contents.photos.end());
    waiting.insert(waiting.end(), contents.folders.rbegin(), contents.folders.rend());
  }
  return photos;
}

std::vector<std::string> PhotoFinder::notes() const {
  std::vector<std::string> notes;
  const auto note = [&](std::vector<std::string> paths, std::string_view reason) {
    // A folder may have been listed twice.
    std::ranges::sort(paths);
    paths.erase(std::ranges::unique(paths).begin(), paths.end());
    if (!paths.empty()) notes.push_back(text("left out, as ", reason, ": ", first_few(paths)));
  };
  note(other_files_, "not JPEG, PNG or WebP");
  note(hidden_, "hidden");
  note(repeated_folders_, "a folder that a link repeats");
  return notes;
}

void PhotoFinder::refuse_as_empty(const std::string& folder) const {
  std::vector<std::string> lines = notes();
  lines.insert(lines.begin(), "has no JPEG, PNG or WebP photos, and no IDX file named like train-images-*");
  throw file_error(folder, join(lines, "\n  "));
}

std::string last_name(const std::string& path) { return fs::path(path).filename(); }

std::string first_few(const std::vector<std::string>& paths) {
  constexpr size_t most_shown = 5;
  const size_t shown = std::min(paths.size(), most_shown);
  const std::string first = printable(join(std::span(paths).first(shown), ", "));
  return shown == paths.size() ? first : text(first, " and ", paths.size() - shown, " more");
}

}  // namespace graft
