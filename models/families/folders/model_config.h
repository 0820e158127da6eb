#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/json.h"
#include "models/families/setting_value.h"

namespace graft {

/// A model folder's config.json. It notes which keys are asked for, so that all others can be refused.
/// A key that is left out or null has the `usual` value. One of another type is an error that names it.
class ModelConfig {
 public:
  /// `path` is for messages. Throws unless the text is a JSON object.
  ModelConfig(std::string_view contents, std::string path);

  std::string word(const std::string& key, const std::string& usual);
  /// The first is the usual one.
  std::string one_of(const std::string& key, const std::vector<std::string>& allowed);
  /// Empty if it is left out.
  std::vector<std::string> words(const std::string& key);
  bool is_on(const std::string& key, bool usual);
  double number(const std::string& key, double usual);
  /// A whole number from `least` up.
  int64_t size(const std::string& key, int64_t usual, int64_t least = 1);
  /// Whole numbers from 1 up.
  std::vector<int64_t> sizes(const std::string& key, const std::vector<int64_t>& usual);
  /// Two sizes, or one that stands for both.
  std::vector<int64_t> height_and_width(const std::string& key, const std::vector<int64_t>& usual);
  /// Empty if it is left out.
  JsonMembers object(const std::string& key);

  /// For the few keys to which null means something else than being left out.
  bool is_null(const std::string& key) const;
  /// Makes the members of a nested object keys of their own, "key.member". Tells whether there are any.
  bool unfold(const std::string& key);

  /// Refuses any other value.
  void require(const std::string& key, const SettingValue& only);
  /// Declares keys to change no result. An exported folder keeps them.
  void ignore(const std::vector<std::string>& keys);
  /// The same for a key that an exported folder must not keep.
  void drop(const std::string& key) { take(key); }
  /// Throws if there is a key that was neither read nor ignored.
  void refuse_unknown() const;
  /// The members that were not read.
  JsonMembers unread() const;

  /// Throws "PATH: CAUSE".
  [[noreturn]] void fail(const std::string& cause) const;

 private:
  /// The key's JSON text, unless it is left out or null.
  std::optional<std::string> take(const std::string& key);
  [[noreturn]] void refuse(const std::string& key, std::string_view wanted) const;

  std::string path_;
  JsonMembers members_;
  std::set<std::string> read_;
  std::set<std::string> ignored_;
};

}  // namespace graft
