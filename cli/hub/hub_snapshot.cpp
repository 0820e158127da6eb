#include "cli/hub/hub_snapshot.h"

#include <algorithm>

#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"

namespace graft::cli {

HubSnapshot::HubSnapshot(const HubName& name, const HubSettings& settings,
                         const std::vector<std::string>& first_files)
    : name_(name), cache_(settings.cache, name.repository), client_(name, settings), commit_(name.revision) {
  const bool is_pinned = is_sha1(name.revision);
  const auto is_cached = [&](const std::string& file) { return cache_.has(commit_, file); };
  if (is_pinned && std::ranges::any_of(first_files, is_cached)) return;

  HubAnswer answer;
  for (const std::string& file : first_files) {
    answer = answers_[file] = client_.ask_about(name.revision, file);
    if (answer.file) break;
  }
  const std::string& first_file = first_files.front();
  if (answer.is_surely_absent) {
    throw file_error(name.written, "has no ", first_file,
                     "; name a model in the format of transformers or PEFT");
  }
  if (!answer.file) {
    throw HubUnavailable(text(name.written, ": the hub has no such model or revision, or it has no ",
                              first_file, "; check the name"));
  }
  commit_ = answer.file->commit;
}

bool HubSnapshot::has(const std::string& file) {
  if (!is_plain_path(file))
    throw file_error(name_.written, "names a file that cannot be in the model's folder");
  if (cache_.has(commit_, file)) return true;
  if (cache_.is_known_absent(commit_, file)) return false;
  if (!answers_.contains(file)) answers_[file] = client_.ask_about(commit_, file);
  const HubAnswer& answer = answers_.at(file);
  if (answer.is_surely_absent) {
    cache_.remember_absent(commit_, file);
    return false;
  }
  if (!answer.file && travels_with_model(file) && cache_.is_listed(commit_, file)) {
    throw HubUnavailable(text(name_.written, ": the hub does not serve ", file, ", though the model has it"));
  }
  cache_.remember_if_served(commit_, file, answer.file.has_value());
  return answer.file.has_value();
}

std::string HubSnapshot::fetch(const std::string& file) {
  if (!has(file)) throw file_error(name_.written, "has no ", in_quotes(file));
  if (!cache_.has(commit_, file)) {
    const HubFile& remote = answers_.at(file).file.value();
    if (remote.commit != commit_)
      throw file_error(name_.written, "the hub offers ", file, " of another commit");
    cache_.add(commit_, file, remote.hash,
               [&](const std::filesystem::path& incomplete) { client_.download(remote, incomplete); });
  }
  return cache_.snapshot(commit_) / file;
}

}  // namespace graft::cli
