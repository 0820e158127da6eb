#include "models/data/images/photo_classes.h"

#include <algorithm>
#include <map>
#include <utility>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/split.h"

namespace graft {
namespace {

/// Removes from the folders the first that has one of these names, in either case, and returns it.
std::string take_part(std::vector<std::string>& folders, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto has_name = [&](const std::string& folder) {
      return join(last_name(folder), "", ascii_lower_case) == name;
    };
    const auto found = std::ranges::find_if(folders, has_name);
    if (found == folders.end()) continue;
    std::string part = *found;
    folders.erase(found);
    return part;
  }
  return "";
}

std::string class_name(const std::string& folder) {
  try {
    return read_text(Blob(folder, last_name(folder)));
  } catch (const Error&) {
    throw file_error(printable(folder), "the name of a class must be UTF-8; rename the folder");
  }
}

}  // namespace

PhotoParts find_parts(const std::string& source, PhotoFinder& finder, std::vector<std::string>& notes) {
  PhotoFinder::Contents rest = finder.list(source);
  PhotoParts parts{.train = take_part(rest.folders, {"train", "training"}),
                   .valid = take_part(rest.folders, {"valid", "val", "validation", "dev", "eval"}),
                   .test = take_part(rest.folders, {"test", "testing"})};
  if (parts.train.empty()) return {.train = source};

  // With a finder of its own, so that the notes do not name the files of a folder such as runs/.
  const auto has_photos = [&](const std::string& folder) {
    return !PhotoFinder(source).photos_below(folder).empty();
  };
  if (parts.valid.empty() && parts.test.empty() && std::ranges::any_of(rest.folders, has_photos)) {
    notes.push_back(
        text(printable(parts.train), " counts as a class, as no valid or test folder is beside it"));
    return {.train = source};
  }
  rest.folders.insert(rest.folders.end(), rest.photos.begin(), rest.photos.end());
  if (!rest.folders.empty()) notes.push_back("left out, as in no part: " + first_few(rest.folders));
  return parts;
}

std::vector<PhotoClass> find_classes(const std::string& folder, PhotoFinder& finder,
                                     std::vector<std::string>& notes) {
  const PhotoFinder::Contents contents = finder.list(folder);
  std::vector<PhotoClass> classes;
  std::vector<std::string> empty;
  for (const std::string& subfolder : contents.folders) {
    std::vector<std::string> photos = finder.photos_below(subfolder);
    if (photos.empty()) {
      empty.push_back(subfolder);
    } else {
      classes.push_back({.name = class_name(subfolder), .folder = subfolder, .photos = std::move(photos)});
    }
  }
  if (classes.empty() && contents.photos.empty()) finder.refuse_as_empty(folder);
  if (classes.empty())
    throw file_error(folder, "its photos have no classes; put them in a subfolder for each class");

  if (!empty.empty()) notes.push_back("left out, as a class without photos: " + first_few(empty));
  if (!contents.photos.empty()) notes.push_back("left out, as in no class: " + first_few(contents.photos));
  std::ranges::stable_sort(classes, {}, &PhotoClass::name);
  return classes;
}

PhotoFiles labelled(const std::vector<PhotoClass>& classes, const std::vector<std::string>& names,
                    const std::string& owner) {
  std::map<std::string, int32_t> exactly;
  std::map<std::string, int32_t> loosely;
  for (int32_t label = 0; label < std::ssize(names); ++label) {
    exactly.emplace(names[label], label);
    loosely.emplace(plain_form(names[label], LetterCase::fold), label);
  }
  const auto label_of = [&](const PhotoClass& one) {
    if (exactly.contains(one.name)) return exactly.at(one.name);
    const std::string loose = plain_form(one.name, LetterCase::fold);
    if (loosely.contains(loose)) return loosely.at(loose);
    throw file_error(printable(one.folder), "is no class of ", owner, ", which has ", first_few(names));
  };

  PhotoFiles files;
  for (const PhotoClass& one : classes) {
    files.labels.insert(files.labels.end(), one.photos.size(), label_of(one));
    files.paths.insert(files.paths.end(), one.photos.begin(), one.photos.end());
  }
  return files;
}

PhotoFiles hold_out(PhotoFiles& photos, double share, uint64_t seed) {
  std::map<int32_t, int64_t> left_in_class;
  for (const int32_t label : photos.labels) ++left_in_class[label];
  const std::vector<int64_t> chosen = split_samples(std::ssize(photos.paths), share, seed).valid;

  PhotoFiles kept;
  PhotoFiles held_out;
  for (int64_t photo = 0; photo < std::ssize(photos.paths); ++photo) {
    const int32_t label = photos.labels[photo];
    const bool goes = std::ranges::binary_search(chosen, photo) && left_in_class[label] > 1;
    if (goes) --left_in_class[label];
    PhotoFiles& part = goes ? held_out : kept;
    part.paths.push_back(std::move(photos.paths[photo]));
    part.labels.push_back(label);
  }
  photos = std::move(kept);
  return held_out;
}

}  // namespace graft
