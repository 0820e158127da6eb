// llama.cpp's side of ../generate.py, which says what is timed and printed.
// ../llama_cpp_build.py builds it.
// Usage: llama_cpp_generation FILE.gguf on|off THREADS TEXT TOKENS PROMPT_TOKENS
// "on" turns flash attention on.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include <llama.h>

namespace {

using Tokens = std::vector<llama_token>;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "llama.cpp cannot %s\n", what);
  std::exit(1);
}

void log_only_errors(ggml_log_level level, const char* line, void* /*data*/) {
  if (level == GGML_LOG_LEVEL_ERROR) std::fputs(line, stderr);
}

// Set up as llama-bench does: a context just large enough, and threads that are kept.
llama_context* new_context(llama_model* model, bool has_flash_attention, int threads, int positions) {
  llama_context_params options = llama_context_default_params();
  options.n_ctx = positions;
  options.n_batch = std::max<uint32_t>(options.n_batch, positions);
  options.n_threads = threads;
  options.n_threads_batch = threads;
  options.flash_attn_type =
      has_flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  llama_context* const context = llama_init_from_model(model, options);
  require(context != nullptr, "make a context");
  ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
  llama_attach_threadpool(context, ggml_threadpool_new(&pool), nullptr);
  return context;
}

Tokens tokens_of(const llama_vocab* vocabulary, const std::string& words) {
  Tokens tokens(words.size() + 2);  // One a byte, and the marks around them.
  const int count = llama_tokenize(vocabulary, words.data(), words.size(), tokens.data(), tokens.size(),
                                   /*add_special=*/true, /*parse_special=*/false);
  require(count > 0, "tokenize the text");
  tokens.resize(count);
  return tokens;
}

Tokens first_ids(int count) {
  Tokens tokens(count);
  std::iota(tokens.begin(), tokens.end(), 0);
  return tokens;
}

// Its own sampler first copies the logits into a list of candidates, which takes longer.
llama_token likeliest(llama_context* context) {
  const float* const logits = llama_get_logits_ith(context, -1);
  const int count = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  return std::max_element(logits, logits + count) - logits;
}

// The time to start a new sequence, and to add this many tokens to it.
double greedy_ms(llama_context* context, Tokens unread, int added) {
  const auto start = std::chrono::steady_clock::now();
  llama_memory_clear(llama_get_memory(context), /*data=*/false);
  for (int token = 0; token < added; ++token) {
    require(llama_decode(context, llama_batch_get_one(unread.data(), unread.size())) == 0, "decode");
    unread = {likeliest(context)};
  }
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 7, "start without FILE.gguf on|off THREADS TEXT TOKENS PROMPT_TOKENS");
  const int tokens = std::stoi(argv[5]);
  const int prompt_tokens = std::stoi(argv[6]);

  llama_log_set(log_only_errors, nullptr);
  llama_backend_init();
  llama_model* const model = llama_model_load_from_file(argv[1], llama_model_default_params());
  require(model != nullptr, "load the model");
  llama_context* const context =
      new_context(model, argv[2] == std::string("on"), std::stoi(argv[3]), std::max(tokens, prompt_tokens));
  greedy_ms(context, tokens_of(llama_model_get_vocab(model), argv[4]), 1);
  std::puts("first token");
  std::fflush(stdout);

  greedy_ms(context, first_ids(1), 2);
  const double step_ms = greedy_ms(context, first_ids(1), tokens) / tokens;
  const double first_prompt_ms = greedy_ms(context, first_ids(prompt_tokens), 1);
  const double prompt_ms = greedy_ms(context, first_ids(prompt_tokens), 1);
  std::printf("{\"step_ms\": %f, \"first_prompt_ms\": %f, \"prompt_ms\": %f}\n", step_ms, first_prompt_ms,
              prompt_ms);
}
