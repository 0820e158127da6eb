#include "tests/interop/embed_side.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <iostream>
#include <vector>

#include "framework/io/bytes.h"
#include "framework/io/json.h"
#include "graft.h"

namespace graft::test {
namespace {

std::vector<std::string> texts_between_nuls(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> texts;
  for (std::string words; std::getline(file, words, '\0');) texts.push_back(words);
  return texts;
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

void time_embedder(std::span<const std::string> words) {
  const GraphOptions options{.threads = std::stoi(words[2])};
  const std::vector<std::string> texts = texts_between_nuls(words[1]);
  const std::span singles = std::span(texts).first(std::min(texts.size(), std::stoul(words[3])));
  JsonObject times;

  Embedder of_all(words[0], options);
  std::vector<float> rows;
  times.emplace_back("all", seconds_of([&] { rows = of_all.embed(texts); }));
  std::ofstream(words[4]) << npy_header(std::ssize(texts), of_all.width())
                          << as_chars(std::as_bytes(std::span(rows)));

  // A new one, which has compiled nothing yet.
  Embedder of_one(words[0], options);
  const auto embed_each = [&] {
    for (const std::string& single : singles) of_one.embed(single);
  };
  for (const char* pass : {"one_first", "one_again"}) {
    times.emplace_back(pass, seconds_of(embed_each) / static_cast<double>(singles.size()));
  }
  std::cout << json_text(times) << '\n';
}

}  // namespace graft::test
