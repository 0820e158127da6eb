#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "models/data/tokenizer/vocabulary.h"

namespace graft::tokenization {

/// Finds the keys that a text starts with.
class Trie {
 public:
  /// A search reads at most this far, which keeps the work linear in the text.
  static constexpr size_t longest_key = 1024;

  struct Key {
    std::string_view bytes;
    int32_t value = no_token;
  };

  struct Match {
    size_t length = 0;
    int32_t value = no_token;
  };

  /// Empty keys are left out. Of equal keys, that with the lowest value counts. Throws if one is too long.
  explicit Trie(std::vector<Key> keys = {});

  /// Calls `take(Match)` for each key, the shortest first.
  template <class Take>
  void for_each_prefix(std::string_view bytes, const Take& take) const {
    const Node* node = nodes_.data();
    for (size_t length = 1; length <= bytes.size(); ++length) {
      const std::string_view choices(labels_.data() + node->first_child, node->children);
      const size_t child = choices.find(bytes[length - 1]);
      if (child == std::string_view::npos) return;
      node = &nodes_[node->first_child + child];
      if (node->value != no_token) take(Match{.length = length, .value = node->value});
    }
  }

  /// The length is 0 if there is none.
  Match longest_prefix(std::string_view bytes) const {
    Match longest;
    for_each_prefix(bytes, [&](Match match) { longest = match; });
    return longest;
  }

 private:
  /// A node's children lie side by side.
  struct Node {
    uint32_t first_child = 0;
    uint32_t children = 0;
    int32_t value = no_token;
  };

  void fill(size_t node, std::span<const Key> sorted, size_t depth);

  std::vector<Node> nodes_;
  std::vector<char> labels_;  ///< For each node, the byte that leads to it.
};

/// The ids of the spellable tokens that start with `prefix`, by what follows it.
Trie trie_of_tokens(const Vocabulary& vocabulary, std::string_view prefix = "");

}  // namespace graft::tokenization
