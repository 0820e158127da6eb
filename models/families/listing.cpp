#include "models/families/listing.h"

#include <span>

#include "framework/base/text.h"

namespace graft {

std::vector<std::string> families_where(const std::function<bool(const Family&)>& holds) {
  std::vector<std::string> names;
  for (const Family* family : all_families()) {
    if (holds(*family)) names.push_back(family->name);
  }
  return names;
}

std::vector<std::string> families_reading(SampleKind samples) {
  // Texts need a pretrained model, so none is the default.
  if (samples == SampleKind::texts)
    return families_where([&](const Family& family) { return family.takes == samples; });
  const Family& usual = default_family(samples);
  std::vector<std::string> names{usual.name};
  const auto add_those_that_take = [&](SampleKind taken) {
    for (const Family* family : all_families()) {
      if (family->takes == taken && family != &usual) names.push_back(family->name);
    }
  };
  add_those_that_take(samples);
  if (samples == SampleKind::images) add_those_that_take(SampleKind::numbers);
  return names;
}

std::string in_words(const std::vector<std::string>& names, std::string_view conjunction) {
  if (names.size() < 2) return join(names, "");
  const std::span<const std::string> all_but_last = std::span(names).first(names.size() - 1);
  return text(join(all_but_last, ", "), ' ', conjunction, ' ', names.back());
}

}  // namespace graft
