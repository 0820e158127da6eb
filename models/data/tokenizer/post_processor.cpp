#include "models/data/tokenizer/post_processor.h"

#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::tokenization {
namespace {

constexpr size_t most_slots = 256;

int32_t known_id(const JsonNode& node, const Vocabulary& vocabulary) {
  const int32_t id = node.as_count();
  if (!vocabulary.has(id)) throw node.error("there is no token with the id ", id);
  return id;
}

size_t room_for_texts(size_t most_tokens, size_t added, size_t texts) {
  if (most_tokens >= added + texts) return most_tokens - added;
  throw Error(text("a context of ", most_tokens, " leaves no room beside the tokenizer's ", added,
                   " special tokens; it must be at least ", added + texts));
}

}  // namespace

PostProcessor::PostProcessor(const std::optional<JsonNode>& component, const Vocabulary& vocabulary) {
  bool adds_tokens = false;
  for (const JsonNode& step : steps_of(component, "processors")) {
    const std::string_view type = step["type"].as_string();
    if (type == "ByteLevel") {  // It only moves offsets.
      step.allow_only({"add_prefix_space", "trim_offsets", "use_regex"});
      continue;
    }
    if (type == "TemplateProcessing") {
      read_template(step, vocabulary);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      read_bert_or_roberta(step, vocabulary);
    } else {
      throw step["type"].unsupported(
          "BertProcessing, ByteLevel, RobertaProcessing, Sequence and TemplateProcessing");
    }
    if (std::exchange(adds_tokens, true)) throw step.error("a second step that adds tokens is not supported");
  }
}

std::vector<PostProcessor::Slot> PostProcessor::read_slots(const JsonNode& list, const JsonNode& tokens,
                                                           const Vocabulary& vocabulary) {
  if (list.items().size() > most_slots) throw list.error("has more than ", most_slots, " items");
  std::vector<Slot> slots;
  for (const JsonNode& item : list.items()) {
    item.allow_only({"Sequence", "SpecialToken"});
    const std::optional<JsonNode> sequence = item.find("Sequence");
    const JsonNode settings = sequence ? *sequence : item["SpecialToken"];
    settings.allow_only({"id", "type_id"});
    const std::string_view name = settings["id"].as_string();
    const int32_t type_id = settings["type_id"].as_count();
    if (sequence) {
      if (name != "A" && name != "B") throw settings["id"].unsupported("A and B");
      slots.push_back({.source = name == "A" ? Source::first_text : Source::second_text, .type_id = type_id});
    } else {
      for (const JsonNode& id : tokens[name]["ids"].items())
        slots.push_back({.id = known_id(id, vocabulary), .type_id = type_id});
    }
    if (slots.size() > most_slots) throw list.error("adds more than ", most_slots, " tokens");
  }
  return slots;
}

void PostProcessor::read_template(const JsonNode& step, const Vocabulary& vocabulary) {
  step.allow_only({"single", "pair", "special_tokens"});
  pair_ = read_slots(step["pair"], step["special_tokens"], vocabulary);
  const std::vector<Slot> single = read_slots(step["single"], step["special_tokens"], vocabulary);
  const auto count = [&](Source source) { return std::ranges::count(single, source, &Slot::source); };
  if (count(Source::first_text) != 1 || count(Source::second_text) != 0)
    throw step["single"].error("must have the sequence A once, and no B");

  bool is_past_the_text = false;
  for (const Slot& slot : single) {
    if (slot.source == Source::first_text) {
      is_past_the_text = true;
    } else {
      (is_past_the_text ? after_ : before_).push_back(slot.id);
    }
  }
}

void PostProcessor::read_bert_or_roberta(const JsonNode& step, const Vocabulary& vocabulary) {
  step.allow_only({"cls", "sep", "add_prefix_space", "trim_offsets"});
  const int32_t start = known_id(step["cls"].as_pair().second, vocabulary);
  const int32_t separator = known_id(step["sep"].as_pair().second, vocabulary);
  before_ = {start};
  after_ = {separator};

  const bool is_roberta = step["type"].as_string() == "RobertaProcessing";
  const int32_t second_type = is_roberta ? 0 : 1;
  pair_ = {{.id = start}, {.source = Source::first_text}, {.id = separator}};
  if (is_roberta) pair_.push_back({.id = separator});
  pair_.push_back({.source = Source::second_text, .type_id = second_type});
  pair_.push_back({.id = separator, .type_id = second_type});
}

EncodedPair PostProcessor::join(std::span<const int32_t> first, std::span<const int32_t> second,
                                bool add_tokens) const {
  EncodedPair joined;
  for (const Slot& slot : pair_) {
    if (slot.source != Source::token) {
      const std::span<const int32_t> ids = slot.source == Source::first_text ? first : second;
      joined.ids.insert(joined.ids.end(), ids.begin(), ids.end());
    } else if (add_tokens) {
      joined.ids.push_back(slot.id);
    }
    joined.type_ids.resize(joined.ids.size(), slot.type_id);
  }
  return joined;
}

FittedText PostProcessor::fit(std::span<const int32_t> ids, size_t most_tokens) const {
  const size_t room = room_for_texts(most_tokens, before_.size() + after_.size(), /*texts=*/1);
  const std::span<const int32_t> kept = ids.first(std::min(ids.size(), room));
  FittedText fitted{.ids = before_, .was_cut = kept.size() < ids.size()};
  fitted.ids.insert(fitted.ids.end(), kept.begin(), kept.end());
  fitted.ids.insert(fitted.ids.end(), after_.begin(), after_.end());
  return fitted;
}

// Hugging Face's "longest_first". The shorter text gets up to half of the room, and the other one the rest.
FittedText PostProcessor::fit(std::span<const int32_t> first, std::span<const int32_t> second,
                              size_t most_tokens) const {
  const auto added = static_cast<size_t>(std::ranges::count(pair_, Source::token, &Slot::source));
  const size_t room = room_for_texts(most_tokens, added, /*texts=*/2);
  const bool is_too_long = first.size() + second.size() > room;
  if (is_too_long) {
    const bool first_is_longer = first.size() > second.size();
    std::span<const int32_t>& longer = first_is_longer ? first : second;
    std::span<const int32_t>& shorter = first_is_longer ? second : first;
    shorter = shorter.first(std::min(shorter.size(), room / 2));
    longer = longer.first(room - shorter.size());
  }
  EncodedPair joined = join(first, second, /*add_tokens=*/true);
  return {.ids = std::move(joined.ids), .type_ids = std::move(joined.type_ids), .was_cut = is_too_long};
}

}  // namespace graft::tokenization
