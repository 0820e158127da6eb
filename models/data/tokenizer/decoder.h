#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/tokenizer.h"

namespace graft::tokenization {

class DecoderStep;

/// Turns tokens back into text, one token at a time. What a step must remember is in the caller's `states`,
/// which are empty at the start of a text.
class Decoder {
 public:
  explicit Decoder(const std::optional<JsonNode>& component);

  /// Gives the text that is now certain.
  std::string push(std::string_view token, std::vector<DecoderState>& states) const;

  /// Gives the rest, and empties the states.
  std::string finish(std::vector<DecoderState>& states) const;

 private:
  std::string run(std::vector<std::string> tokens, std::vector<DecoderState>& states, bool is_last) const;

  std::vector<std::shared_ptr<const DecoderStep>> steps_;
};

}  // namespace graft::tokenization
