#include "models/export/gguf/text_keys.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "framework/io/file_error.h"
#include "models/data/text/model_text.h"
#include "models/export/gguf/scheme.h"
#include "models/export/gguf/vocabulary.h"
#include "models/train/generation_config.h"

namespace graft::gguf {
namespace {

// Errors name the model's files as if they lay in a folder of this name.
constexpr const char* model_name = "MODEL";

/// The tokens that the post-processor puts around every text.
struct Frame {
  std::optional<int32_t> before;
  std::optional<int32_t> after;
};

Frame frame_of(const Tokenizer& tokenizer) {
  const std::vector<int32_t> bare = tokenizer.encode("a", {.post_process = false});
  const std::vector<int32_t> framed = tokenizer.encode("a");
  const auto inside = std::ranges::search(framed, bare);
  const auto count_before = inside.begin() - framed.begin();
  const auto count_after = framed.end() - inside.end();
  if (count_before > 1 || count_after > 1)
    throw Error("post_processor: llama.cpp adds at most one token before a text, and one after it");
  Frame frame;
  if (count_before == 1) frame.before = framed.front();
  if (count_after == 1) frame.after = framed.back();
  return frame;
}

class TextKeyWriter {
 public:
  TextKeyWriter(const std::map<std::string, std::string>& files, int64_t outputs)
      : tokenizer_(tokenizer_of(files, model_name)), chat_template_(chat_template_of(files, model_name)) {
    try {
      scheme_ = scheme_of(tokenizer_);
      frame_ = frame_of(tokenizer_);
      keys_.metadata = vocabulary_keys(tokenizer_, scheme_, outputs);
    } catch (const Error& error) {
      throw file_error(text(model_name, "/tokenizer.json"), error.what());
    }
    chat_opening_ = find_chat_opening();

    const std::vector<int32_t> end_marks = usable_end_marks(files);
    add_end_marks(end_marks);
    add_start_mark(read_generation_config(files, model_name).start_mark, end_marks);
    add_unknown_token();
    add_space_prefix();
    if (chat_template_) keys_.metadata.emplace_back("tokenizer.chat_template", chat_template_->source());
    note_what_the_scheme_lacks();
  }

  TextKeys take() { return std::move(keys_); }

 private:
  void add_id(std::string_view role, int32_t id) {
    keys_.metadata.emplace_back(text("tokenizer.ggml.", role, "_token_id"), static_cast<uint32_t>(id));
  }
  void add_flag(std::string_view name, bool is_on) {
    keys_.metadata.emplace_back(text("tokenizer.ggml.", name), is_on);
  }
  template <class... Parts>
  void note(const Parts&... parts) {
    keys_.notes.push_back(text(parts...));
  }
  bool is_token(int32_t id) const { return id >= 0 && id < tokenizer_.size(); }

  // The first token of a chat.
  std::optional<int32_t> find_chat_opening() const {
    if (!chat_template_) return std::nullopt;
    try {
      const std::vector<ChatMessage> chat{{.role = "user", .content = "Hi"}};
      const std::vector<int32_t> ids = encode_prompt(tokenizer_, *chat_template_, chat);
      return ids.empty() ? std::nullopt : std::optional(ids.front());
    } catch (const Error&) {
      return std::nullopt;  // A template may turn this chat down, and take others.
    }
  }

  // Each once. The first becomes llama.cpp's end of a text, which is also the one token that it can append.
  std::vector<int32_t> usable_end_marks(const std::map<std::string, std::string>& files) const {
    std::vector<int32_t> marks;
    if (frame_.after) marks.push_back(*frame_.after);
    for (const int32_t id : end_marks_of(files, model_name, tokenizer_, chat_template_)) {
      if (is_token(id) && std::ranges::count(marks, id) == 0) marks.push_back(id);
    }
    return marks;
  }

  // llama.cpp has no list of end marks, but stops at the end of a text, of a turn and of a message.
  void add_end_marks(const std::vector<int32_t>& marks) {
    constexpr std::array<std::string_view, 3> roles = {"eos", "eot", "eom"};
    for (size_t i = 0; i < marks.size(); ++i) {
      if (i < roles.size()) {
        add_id(roles[i], marks[i]);
      } else {
        note("the file has room for three end marks, so llama.cpp may not stop at ",
             in_quotes(tokenizer_.token(marks[i])));
      }
    }
    if (marks.empty())
      note("the model's files name no eos_token, so llama.cpp will stop at one of its own choice");
    add_flag("add_eos_token", frame_.after.has_value());
  }

  // Without one, llama.cpp would take an ordinary token for it.
  void add_start_mark(std::optional<int32_t> configured, const std::vector<int32_t>& end_marks) {
    std::optional<int32_t> mark = frame_.before;
    if (!mark && chat_template_) mark = tokenizer_.id(chat_template_->bos_token());
    if (!mark && configured && is_token(*configured)) mark = configured;
    if (!mark && !end_marks.empty()) mark = end_marks.front();
    if (mark) add_id("bos", *mark);
    add_flag("add_bos_token", frame_.before.has_value());
    if (frame_.before && chat_opening_ && frame_.before != chat_opening_)
      note("llama.cpp will start a chat with ", in_quotes(tokenizer_.token(*mark)),
           ", and the template does not");
  }

  void add_unknown_token() {
    for (int32_t id = 0; id < tokenizer_.size(); ++id) {
      if (tokenizer_.kind(id) == TokenKind::unknown) return add_id("unknown", id);
    }
  }

  // llama.cpp puts a space before every part of a text between added tokens, or before none. A model that
  // puts one only at the very start puts none into a chat that opens with a special token, and chats matter
  // most.
  void add_space_prefix() {
    using enum Scheme::Prefix;
    const bool opens_with_special = chat_opening_ && tokenizer_.kind(*chat_opening_) == TokenKind::special;
    if (scheme_.prefix == start && opens_with_special) {
      note(
          "llama.cpp tokenizes chats as the model does; start a plain prompt with a space to get the same "
          "there");
      return add_flag("add_space_prefix", false);
    }
    if (scheme_.prefix == start)
      note("llama.cpp will add a space after a special token, and the model does not");
    if (scheme_.prefix == start || scheme_.prefix == parts_that_lack)
      note("llama.cpp will add a space before a text that starts with one, and the model does not");
    add_flag("add_space_prefix", scheme_.prefix != nowhere);
  }

  void note_what_the_scheme_lacks() {
    if (scheme_.composes)
      note("llama.cpp tokenizes as the model does only if a text is in Unicode's form NFC");
    if (scheme_.guesses_case)
      note("llama.cpp may cut up words of mixed case differently if they are not ASCII");
  }

  Tokenizer tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  Scheme scheme_;
  Frame frame_;
  std::optional<int32_t> chat_opening_;
  TextKeys keys_;
};

}  // namespace

TextKeys text_keys_of(const std::map<std::string, std::string>& files, int64_t outputs) {
  return TextKeyWriter(files, outputs).take();
}

}  // namespace graft::gguf
