#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace graft {

/// The value of a setting: a whole number, any number, true or false, or a word. It is kept as the text that
/// a checkpoint stores, so `SettingValue(3)` equals `SettingValue("3")`.
class SettingValue {
 public:
  SettingValue() = default;
  SettingValue(std::string word) : written_(std::move(word)) {}
  SettingValue(const char* word) : written_(word) {}
  SettingValue(bool is_on) : written_(is_on ? "true" : "false"), type_(Type::on_or_off) {}
  SettingValue(std::integral auto integer) : written_(std::to_string(integer)), type_(Type::integer) {}
  SettingValue(double number);

  // These three throw if the text is no such value.
  int64_t integer() const;
  double number() const;
  bool is_on() const;

  /// A number has all the digits that it takes to read it back exactly.
  const std::string& written() const { return written_; }

  /// This value in the type of another, if it is one of that type: "0.50" becomes 0.5 beside a number.
  std::optional<SettingValue> in_type_of(const SettingValue& other) const;
  /// "a whole number", for a message.
  std::string_view type_name() const;

  bool operator==(const SettingValue& other) const { return written_ == other.written_; }

 private:
  enum class Type : uint8_t { word, on_or_off, integer, number };

  std::optional<SettingValue> in_type(Type type) const;
  void require(Type type) const;
  static std::string_view name_of(Type type);

  std::string written_;
  Type type_ = Type::word;
};

}  // namespace graft
