#include "models/data/tokenizer/decoder.h"

#include <utility>

#include "models/data/tokenizer/byte_spelling.h"
#include "models/data/tokenizer/metaspace.h"
#include "models/data/tokenizer/pattern.h"
#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {

/// Takes tokens and hands on tokens, which the last step's caller joins.
class DecoderStep {
 public:
  using Tokens = std::vector<std::string>;

  virtual ~DecoderStep() = default;
  virtual void push(std::string token, DecoderState& state, Tokens& out) const = 0;
  virtual void finish(DecoderState& /*state*/, Tokens& /*out*/) const {}
};

namespace {

void replace_all(std::string& token, std::string_view from, std::string_view to) {
  for (size_t at = token.find(from); at != std::string::npos; at = token.find(from, at + to.size()))
    token.replace(at, from.size(), to);
}

/// What a file without a decoder gets.
class JoinWithSpaces : public DecoderStep {
  void push(std::string token, DecoderState& state, Tokens& out) const override {
    out.push_back(state.count++ == 0 ? token : ' ' + token);
  }
};

class DecodeByteLevel : public DecoderStep {
  void push(std::string token, DecoderState& state, Tokens& out) const override {
    state.held += bytes_spelt_by(token).value_or(token);  // An added token may be plain text.
    out.push_back(take_whole_characters(state.held));
  }

  void finish(DecoderState& state, Tokens& out) const override {
    if (!state.held.empty()) out.emplace_back(replacement_character);
  }
};

/// A run of byte tokens is held to its end: one bad byte turns every byte of the run into U+FFFD.
class DecodeByteFallback : public DecoderStep {
  void push(std::string token, DecoderState& state, Tokens& out) const override {
    if (const std::optional<char> byte = byte_of_token(token)) {
      state.held += *byte;
      return;
    }
    finish(state, out);
    out.push_back(std::move(token));
  }

  void finish(DecoderState& state, Tokens& out) const override {
    const std::string bytes = std::exchange(state.held, {});
    if (first_invalid_byte(bytes)) {
      out.resize(out.size() + bytes.size(), std::string(replacement_character));
    } else if (!bytes.empty()) {
      out.push_back(bytes);
    }
  }
};

class DecodeWordPiece : public DecoderStep {
 public:
  explicit DecodeWordPiece(const JsonNode& step)
      : prefix_(step["prefix"].as_string()), cleans_up_(step["cleanup"].as_bool()) {
    step.allow_only({"prefix", "cleanup"});
  }

  void push(std::string token, DecoderState& state, Tokens& out) const override {
    if (state.count++ > 0) token = token.starts_with(prefix_) ? token.substr(prefix_.size()) : ' ' + token;
    if (cleans_up_) {
      for (const auto& [spaced, tight] : english_spacing) replace_all(token, spaced, tight);
    }
    out.push_back(std::move(token));
  }

 private:
  static constexpr std::pair<std::string_view, std::string_view> english_spacing[] = {
      {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
      {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};

  std::string prefix_;
  bool cleans_up_;
};

class DecodeMetaspace : public DecoderStep {
 public:
  explicit DecodeMetaspace(const JsonNode& step) : settings_(step) {}

  void push(std::string token, DecoderState& state, Tokens& out) const override {
    const bool has_the_prefix = state.count++ == 0 && settings_.prepend != Metaspace::Prepend::never;
    replace_all(token, settings_.replacement, has_the_prefix ? "" : " ");
    out.push_back(std::move(token));
  }

 private:
  Metaspace settings_;
};

class DecodeReplace : public DecoderStep {
 public:
  explicit DecodeReplace(const JsonNode& step) : replacement_(step) {}

  void push(std::string token, DecoderState& /*state*/, Tokens& out) const override {
    if (token.empty()) return out.push_back(token);
    constexpr size_t most_added = 4096;  // So a chain of these cannot grow a token without bound.
    Rewriter rewriter({.text = token}, token.size() + most_added);
    replacement_(rewriter);
    out.emplace_back(rewriter.finish().text);
  }

 private:
  Replacement replacement_;
};

/// Removes up to some number of one character from the start of each token or, once they are fused, of the
/// text.
class DecodeStrip : public DecoderStep {
 public:
  DecodeStrip(const JsonNode& step, bool is_fused)
      : content_(step["content"].as_string()), most_(step["start"].as_count()), is_fused_(is_fused) {
    step.allow_only({"content", "start", "stop"});
    if (count_characters(content_) != 1) throw step["content"].error("must be one character");
    if (step["stop"].as_count() != 0) throw step["stop"].error("is not supported unless it is 0");
  }

  void push(std::string token, DecoderState& state, Tokens& out) const override {
    if (!is_fused_) state.count = 0;
    std::string_view rest = token;
    for (; state.count < most_ && rest.starts_with(content_); ++state.count)
      rest.remove_prefix(content_.size());
    if (!rest.empty()) state.count = most_;
    out.emplace_back(rest);
  }

 private:
  std::string content_;
  size_t most_;
  bool is_fused_;
};

std::shared_ptr<const DecoderStep> read_step_on_tokens(const JsonNode& step) {
  const std::string_view type = step["type"].as_string();
  if (type == "WordPiece") return std::make_shared<DecodeWordPiece>(step);
  if (type == "Metaspace") return std::make_shared<DecodeMetaspace>(step);
  if (type == "Replace") return std::make_shared<DecodeReplace>(step);
  if (type == "ByteFallback") {
    step.allow_only({});
    return std::make_shared<DecodeByteFallback>();
  }
  if (type == "ByteLevel") {
    step.allow_only({"add_prefix_space", "trim_offsets", "use_regex"});  // None of them acts on decoding.
    return std::make_shared<DecodeByteLevel>();
  }
  throw step["type"].unsupported(
      "ByteFallback, ByteLevel, Fuse, Metaspace, Replace, Sequence, Strip and WordPiece");
}

}  // namespace

Decoder::Decoder(const std::optional<JsonNode>& component) {
  if (!component) steps_.push_back(std::make_shared<JoinWithSpaces>());
  // "Fuse" and "ByteLevel" make one token of the whole text. Here it still flows on in parts.
  bool is_fused = false;
  for (const JsonNode& step : steps_of(component, "decoders")) {
    const std::string_view type = step["type"].as_string();
    if (type == "Fuse") {
      step.allow_only({});
    } else if (type == "Strip") {
      steps_.push_back(std::make_shared<DecodeStrip>(step, is_fused));
    } else {
      steps_.push_back(read_step_on_tokens(step));
      if (is_fused) throw step.error(type, " is not supported after Fuse or ByteLevel");
    }
    is_fused = is_fused || type == "Fuse" || type == "ByteLevel";
  }
}

std::string Decoder::run(std::vector<std::string> tokens, std::vector<DecoderState>& states,
                         bool is_last) const {
  states.resize(steps_.size());
  std::vector<std::string> out;
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (std::string& token : tokens) steps_[i]->push(std::move(token), states[i], out);
    if (is_last) steps_[i]->finish(states[i], out);
    tokens.swap(out);
    out.clear();
  }
  return join(tokens, "");
}

std::string Decoder::push(std::string_view token, std::vector<DecoderState>& states) const {
  return run({std::string(token)}, states, /*is_last=*/false);
}

std::string Decoder::finish(std::vector<DecoderState>& states) const {
  std::string rest = run({}, states, /*is_last=*/true);
  states.clear();
  return rest;
}

}  // namespace graft::tokenization
