#include "models/families/folders/model_config.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "models/families/listing.h"
#include "models/families/settings.h"

namespace graft {
namespace {

constexpr std::string_view json_null = "null";

std::string quoted_value(const std::string& json) { return in_quotes(json_word(json).value_or(json)); }

std::optional<int64_t> size_from(const std::string& json, int64_t least) {
  const double written = parse_number<double>(json).value_or(-1);  // Some files have "8192.0".
  const bool is_in_range = written >= static_cast<double>(least) && written <= ModelSettings::max_size;
  if (!is_in_range || written != std::floor(written)) return std::nullopt;
  return static_cast<int64_t>(written);
}

}  // namespace

ModelConfig::ModelConfig(std::string_view contents, std::string path)
    : path_(std::move(path)), members_(read_json_members(contents, path_)) {}

std::string ModelConfig::word(const std::string& key, const std::string& usual) {
  const std::optional<std::string> json = take(key);
  if (!json) return usual;
  const std::optional<std::string> written = json_word(*json);
  if (!written) refuse(key, "a string");
  return *written;
}

std::string ModelConfig::one_of(const std::string& key, const std::vector<std::string>& allowed) {
  std::string written = word(key, allowed[0]);
  if (std::ranges::count(allowed, written) > 0) return written;
  fail(text(key, " is ", in_quotes(written), ", and Graft needs ", in_words(allowed, "or")));
}

std::vector<std::string> ModelConfig::words(const std::string& key) {
  const auto items = json_items(take(key).value_or("[]"));
  if (!items) refuse(key, "a list of strings");
  std::vector<std::string> all;
  for (const std::string& item : *items) {
    const std::optional<std::string> written = json_word(item);
    if (!written) refuse(key, "a list of strings");
    all.push_back(*written);
  }
  return all;
}

bool ModelConfig::is_on(const std::string& key, bool usual) {
  const std::optional<std::string> json = take(key);
  if (!json) return usual;
  if (json != "true" && json != "false") refuse(key, "true or false");
  return json == "true";
}

double ModelConfig::number(const std::string& key, double usual) {
  const std::optional<std::string> json = take(key);
  if (!json) return usual;
  const std::optional<double> written = parse_number<double>(*json);
  if (!written) refuse(key, "a number");
  return *written;
}

int64_t ModelConfig::size(const std::string& key, int64_t usual, int64_t least) {
  const std::optional<std::string> json = take(key);
  if (!json) return usual;
  const std::optional<int64_t> written = size_from(*json, least);
  if (!written) refuse(key, text("a whole number from ", least, " to ", ModelSettings::max_size));
  return *written;
}

std::vector<int64_t> ModelConfig::sizes(const std::string& key, const std::vector<int64_t>& usual) {
  const std::optional<std::string> json = take(key);
  if (!json) return usual;
  const std::string wanted = text("a list of whole numbers from 1 to ", ModelSettings::max_size);
  const auto items = json_items(*json);
  if (!items) refuse(key, wanted);
  std::vector<int64_t> all;
  for (const std::string& item : *items) {
    const std::optional<int64_t> written = size_from(item, 1);
    if (!written) refuse(key, wanted);
    all.push_back(*written);
  }
  return all;
}

std::vector<int64_t> ModelConfig::height_and_width(const std::string& key,
                                                   const std::vector<int64_t>& usual) {
  const std::optional<std::string> json = take(key);
  if (json && !json->starts_with('[')) return std::vector<int64_t>(2, size(key, 1));
  std::vector<int64_t> both = sizes(key, usual);
  if (both.size() != 2) refuse(key, "one size or two");
  return both;
}

JsonMembers ModelConfig::object(const std::string& key) {
  const std::string json = take(key).value_or("{}");
  if (!json.starts_with('{')) refuse(key, "an object");
  return read_json_members(json, path_);
}

bool ModelConfig::is_null(const std::string& key) const {
  return members_.contains(key) && members_.at(key) == json_null;
}

bool ModelConfig::unfold(const std::string& key) {
  const JsonMembers nested = object(key);
  for (const auto& [name, value] : nested) {
    if (value != json_null) members_[text(key, '.', name)] = value;
  }
  return !nested.empty();
}

void ModelConfig::require(const std::string& key, const SettingValue& only) {
  const std::optional<std::string> json = take(key);
  if (!json || SettingValue(*json).in_type_of(only) == only) return;
  fail(text(key, " is ", quoted_value(*json), ", and Graft needs ", only.written()));
}

void ModelConfig::ignore(const std::vector<std::string>& keys) { ignored_.insert(keys.begin(), keys.end()); }

void ModelConfig::refuse_unknown() const {
  constexpr size_t most_shown = 20;
  std::vector<std::string> unknown;
  for (const auto& [key, value] : unread()) {
    const bool is_bookkeeping = key.starts_with('_');
    const bool is_known = is_bookkeeping || value == json_null || ignored_.contains(key);
    if (!is_known && unknown.size() < most_shown) unknown.push_back(in_quotes(key));
  }
  if (unknown.empty()) return;
  fail(text("Graft does not know ", join(unknown, ", "),
            "; remove from this file what does not change the model's results"));
}

JsonMembers ModelConfig::unread() const {
  JsonMembers left = members_;
  for (const std::string& key : read_) left.erase(key);
  return left;
}

void ModelConfig::fail(const std::string& cause) const { throw file_error(path_, cause); }

std::optional<std::string> ModelConfig::take(const std::string& key) {
  read_.insert(key);
  if (!members_.contains(key) || is_null(key)) return std::nullopt;
  return members_.at(key);
}

void ModelConfig::refuse(const std::string& key, std::string_view wanted) const {
  fail(text(key, " must be ", wanted, ", not ", in_quotes(members_.at(key))));
}

}  // namespace graft
