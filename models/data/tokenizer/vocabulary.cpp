#include "models/data/tokenizer/vocabulary.h"

#include <bit>
#include <functional>
#include <utility>

#include "framework/io/file_error.h"
#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {
namespace {

constexpr int32_t most_ids = 1 << 21;  // Four times the largest published vocabulary.

}  // namespace

Vocabulary::Vocabulary(const JsonNode& vocab) {
  const bool has_scores = vocab.is(JsonNode::Kind::list);
  const std::vector<JsonNode> tokens = has_scores ? vocab.items() : vocab.members();
  rehash(tokens.size());
  entries_.reserve(tokens.size());
  for (const JsonNode& node : tokens) {
    if (has_scores) {
      const auto [spelling, score] = node.as_pair();
      insert(spelling.as_string(), size(), node);
      entries_.back().score = score.as_number();
    } else {
      insert(node.key(), node.as_count(), node);
    }
  }
}

size_t Vocabulary::slot_of(std::string_view token) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>()(token) & mask;
  while (slots_[slot] != no_token && this->token(slots_[slot]) != token) slot = (slot + 1) & mask;
  return slot;
}

void Vocabulary::rehash(size_t tokens) {
  const std::vector<int32_t> before =
      std::exchange(slots_, std::vector(std::bit_ceil(2 * tokens + 2), no_token));
  for (const int32_t id : before) {
    if (id != no_token) slots_[slot_of(token(id))] = id;
  }
}

void Vocabulary::insert(std::string_view token, int32_t id, const JsonNode& place) {
  if (id >= most_ids) throw place.error("ids must be less than ", most_ids);
  if (has(id)) throw place.error("the id ", id, " is already that of ", in_quotes(this->token(id)));
  if (id >= size()) entries_.resize(id + 1);
  entries_[id] = {.start = static_cast<uint32_t>(spellings_.size()),
                  .size = static_cast<uint32_t>(token.size()),
                  .kind = TokenKind::normal,
                  .is_spellable = true};
  spellings_ += token;
  ++count_;
  if (count_ > std::ssize(slots_) / 2) rehash(count_);

  int32_t& slot = slots_[slot_of(token)];
  if (slot != no_token) entries_[slot].is_spellable = false;  // Of two with one spelling, the later counts.
  slot = id;
}

int32_t Vocabulary::add_token(std::string_view token, bool is_special, const JsonNode& place) {
  int32_t id = find(token);
  if (id == no_token) {
    id = count_;
    insert(token, id, place);
    entries_[id].is_spellable = false;
  }
  Entry& added = entries_[id];
  added.is_special = added.is_special || is_special;
  added.kind = added.is_special ? TokenKind::special : TokenKind::added;
  if (is_special && count_characters(token) > 1) added.is_spellable = false;
  return id;
}

int32_t Vocabulary::find_spellable(std::string_view token) const {
  const int32_t id = find(token);
  return id != no_token && entries_[id].is_spellable ? id : no_token;
}

int32_t Vocabulary::require(std::string_view token, const JsonNode& place) const {
  const int32_t id = find(token);
  if (id == no_token) throw place.error("the vocabulary lacks ", in_quotes(token));
  return id;
}

}  // namespace graft::tokenization
