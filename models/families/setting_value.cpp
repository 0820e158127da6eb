#include "models/families/setting_value.h"

#include <array>
#include <charconv>

#include "framework/base/error.h"
#include "framework/base/parse_number.h"
#include "framework/base/text.h"

namespace graft {

SettingValue::SettingValue(double number) : type_(Type::number) {
  constexpr size_t room_for_any_double = 32;
  std::array<char, room_for_any_double> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  written_.assign(digits.data(), end);
}

int64_t SettingValue::integer() const {
  require(Type::integer);
  return *parse_number<int64_t>(written_);
}

double SettingValue::number() const {
  require(Type::number);
  return *parse_number<double>(written_);
}

bool SettingValue::is_on() const {
  require(Type::on_or_off);
  return written_ == "true";
}

std::optional<SettingValue> SettingValue::in_type_of(const SettingValue& other) const {
  return in_type(other.type_);
}

std::string_view SettingValue::type_name() const { return name_of(type_); }

std::optional<SettingValue> SettingValue::in_type(Type type) const {
  switch (type) {
    case Type::word:
      return SettingValue(written_);
    case Type::on_or_off:
      if (written_ == "true" || written_ == "false") return SettingValue(written_ == "true");
      break;
    case Type::integer:
      if (const auto parsed = parse_number<int64_t>(written_)) return SettingValue(*parsed);
      break;
    case Type::number:
      if (const auto parsed = parse_number<double>(written_)) return SettingValue(*parsed);
      break;
  }
  return std::nullopt;
}

void SettingValue::require(Type type) const {
  if (!in_type(type))
    throw Error(text("a setting was read as ", name_of(type), ", and is '", written_, '\''));
}

std::string_view SettingValue::name_of(Type type) {
  switch (type) {
    case Type::on_or_off:
      return "true or false";
    case Type::integer:
      return "a whole number";
    case Type::number:
      return "a number";
    case Type::word:
      break;
  }
  return "a word";
}

}  // namespace graft
