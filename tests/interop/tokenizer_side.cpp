#include "tests/interop/tokenizer_side.h"

#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <vector>

#include "framework/base/error.h"
#include "framework/io/blob.h"
#include "models/data/tokenizer/tokenizer.h"

namespace graft::test {
namespace {

std::vector<std::string_view> records_of(const Blob& file) {
  std::vector<std::string_view> records;
  for (std::string_view rest = file.bytes(); !rest.empty();) {
    uint32_t length = 0;
    std::memcpy(&length, rest.data(), sizeof length);
    records.push_back(rest.substr(sizeof length, length));
    rest.remove_prefix(sizeof length + length);
  }
  return records;
}

template <class Container>
void put_record(std::ofstream& file, const Container& items) {
  const auto length = static_cast<uint32_t>(items.size() * sizeof(*items.data()));
  file.write(reinterpret_cast<const char*>(&length), sizeof length);
  file.write(reinterpret_cast<const char*>(items.data()), length);
}

void write_ids(const std::string& tokenizer, const std::string& texts, const std::string& out) {
  const Tokenizer loaded = Tokenizer::from_file(tokenizer);
  const Blob input = Blob::map_file(texts);
  std::ofstream file(out, std::ios::binary);
  for (const std::vector<int32_t>& ids : loaded.encode_batch(records_of(input), {.threads = 2})) {
    put_record(file, ids);
    put_record(file, loaded.decode(ids));
  }
}

void write_details(const std::string& tokenizer, const std::string& texts, const std::string& out) {
  const Tokenizer loaded = Tokenizer::from_file(tokenizer);
  const Blob input = Blob::map_file(texts);
  std::ofstream file(out, std::ios::binary);
  for (const std::string_view words : records_of(input)) {
    const TextRange whole{.begin = 0, .end = words.size()};
    const TextRange middle_third{.begin = words.size() / 3, .end = words.size() * 2 / 3};
    const EncodedChat chat = loaded.encode_chat(words, {&whole, 1}, {&middle_third, 1});
    const EncodedPair pair = loaded.encode_pair("the first", words);
    put_record(file, chat.ids);
    put_record(file, std::vector<int32_t>(chat.marked.begin(), chat.marked.end()));
    put_record(file, loaded.encode(words, {.post_process = false}));
    put_record(file, pair.ids);
    put_record(file, pair.type_ids);
    put_record(file, loaded.decode(chat.ids, {.skip_special = true}));
    put_record(file, loaded.decode(std::vector(chat.ids.rbegin(), chat.ids.rend())));
  }
}

void time_tokenizer(const std::string& tokenizer, const std::string& texts, int threads) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  const Blob input = Blob::map_file(texts);
  const std::vector<std::string_view> records = records_of(input);

  const Clock::time_point start = Clock::now();
  const Tokenizer loaded = Tokenizer::from_file(tokenizer);
  const Clock::time_point ready = Clock::now();
  const std::vector<std::vector<int32_t>> batch = loaded.encode_batch(records, {.threads = threads});
  const Clock::time_point done = Clock::now();

  size_t count = 0;
  for (const std::vector<int32_t>& ids : batch) count += ids.size();
  std::printf("%f %f %zu\n", Seconds(ready - start).count(), Seconds(done - ready).count(), count);
}

}  // namespace

void run_tokenizer_job(const std::string& job, const std::string& tokenizer, const std::string& texts,
                       const std::string& last) {
  if (job == "ids") return write_ids(tokenizer, texts, last);
  if (job == "details") return write_details(tokenizer, texts, last);
  if (job == "time") return time_tokenizer(tokenizer, texts, std::stoi(last));
  throw Error("the tokenizer's jobs are ids, details and time");
}

}  // namespace graft::test
