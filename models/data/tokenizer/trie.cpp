#include "models/data/tokenizer/trie.h"

#include <algorithm>
#include <utility>

#include "framework/io/file_error.h"

namespace graft::tokenization {

Trie::Trie(std::vector<Key> keys) : nodes_(1), labels_(1) {
  for (const Key& key : keys) {
    if (key.bytes.size() > longest_key)
      throw Error(text("the token ", in_quotes(key.bytes), " is longer than ", longest_key, " bytes"));
  }
  std::sort(keys.begin(), keys.end(), [](const Key& first, const Key& second) {
    const int order = first.bytes.compare(second.bytes);
    return order != 0 ? order < 0 : first.value < second.value;
  });
  fill(0, keys, 0);
}

// The keys all have the same first `depth` bytes, which lead to the node.
void Trie::fill(size_t node, std::span<const Key> sorted, size_t depth) {
  const auto ends_here = [&] { return !sorted.empty() && sorted.front().bytes.size() == depth; };
  if (ends_here()) nodes_[node].value = sorted.front().value;
  while (ends_here()) sorted = sorted.subspan(1);

  const size_t first_child = nodes_.size();
  for (const Key& key : sorted) {
    if (nodes_.size() > first_child && labels_.back() == key.bytes[depth]) continue;
    nodes_.emplace_back();
    labels_.push_back(key.bytes[depth]);
  }
  nodes_[node].first_child = static_cast<uint32_t>(first_child);
  nodes_[node].children = static_cast<uint32_t>(nodes_.size() - first_child);

  for (size_t child = first_child; !sorted.empty(); ++child) {
    size_t count = 1;
    while (count < sorted.size() && sorted[count].bytes[depth] == labels_[child]) ++count;
    fill(child, sorted.first(count), depth + 1);
    sorted = sorted.subspan(count);
  }
}

Trie trie_of_tokens(const Vocabulary& vocabulary, std::string_view prefix) {
  std::vector<Trie::Key> keys;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const std::string_view token = vocabulary.token(id);
    if (vocabulary.entry(id).is_spellable && token.starts_with(prefix))
      keys.push_back({.bytes = token.substr(prefix.size()), .value = id});
  }
  return Trie(std::move(keys));
}

}  // namespace graft::tokenization
