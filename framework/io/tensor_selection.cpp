#include "framework/io/tensor_selection.h"

#include <map>
#include <utility>

namespace graft {

void TensorSelection::add_as(const std::string& name, TensorFile& file, const TensorInfo& stored) {
  TensorInfo renamed = stored;
  renamed.name = name;
  add(std::move(renamed), /*needs_i64=*/stored.type == ElementType::i64);
  sources_.push_back({.file = &file, .name = stored.name});
}

// Each file is asked once, so that it can share all of its work among the threads.
void TensorSelection::read_tensors(std::span<const TensorToLoad> targets, int threads) {
  std::map<TensorFile*, std::vector<TensorToLoad>> by_file;
  for (TensorToLoad target : targets) {
    const Source& source = sources_[index_of(target.info.name)];
    target.info.name = source.name;
    by_file[source.file].push_back(std::move(target));
  }
  for (const auto& [file, its_targets] : by_file) file->load(its_targets, {.allow_extra = true}, threads);
}

}  // namespace graft
