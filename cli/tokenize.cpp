#include <array>
#include <charconv>
#include <iostream>

#include "cli/commands.h"
#include "models/data/tokenize_data.h"

namespace graft::cli {

void tokenize(const ApplyArguments& arguments) {
  DataOptions options = arguments.data;
  options.threads = arguments.graph.threads;
  bool is_inside_list = false;
  std::string written;
  tokenize_data(arguments.model, options, [&](std::span<const int32_t> ids, bool ends_record) {
    written.clear();
    for (const int32_t id : ids) {
      written += is_inside_list ? ',' : '[';
      is_inside_list = true;
      std::array<char, 16> digits{};
      written.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), id).ptr);
    }
    if (ends_record) {
      written += is_inside_list ? "]\n" : "[]\n";
      is_inside_list = false;
    }
    std::cout << written;
  });
}

}  // namespace graft::cli
