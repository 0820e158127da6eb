#pragma once

#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>

namespace graft {

/// A place in the user's source. As a last parameter with the default `Where::current()`, it is the caller's.
using Where = std::source_location;

/// "mlp.cpp:14"
std::string to_string(const Where& where);

/// The shortest text that tells the number from its f32 neighbours.
std::string number_text(double number);

/// The same among its f64 neighbours.
std::string exact_text(double number);

/// "1.9 MB"
std::string bytes_text(int64_t bytes);

/// Strings and numbers, one after another. Far lighter to compile than <format>.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  [[maybe_unused]] const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_floating_point_v<Part>) {
      result += number_text(part);
    } else if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      result += std::to_string(part);
    } else {
      result += part;
    }
  };
  (append(parts), ...);
  return result;
}

/// `show` of each item, with the separator between them.
template <class Items, class Show>
std::string join(const Items& items, std::string_view separator, const Show& show) {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!first) result += separator;
    result += show(item);
    first = false;
  }
  return result;
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return text(item); });
}

}  // namespace graft
