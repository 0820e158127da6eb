#include "models/families/family.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "models/families/table.h"

namespace graft {
namespace {

// A family's name becomes part of a folder's name, and a setting's name can become a flag.
void check_name(std::string_view role, const std::string& name) {
  constexpr size_t longest = 64;
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_";
  const bool starts_with_letter = !name.empty() && name[0] >= 'a' && name[0] <= 'z';
  const bool has_only_allowed = name.find_first_not_of(allowed) == std::string::npos;
  if (starts_with_letter && has_only_allowed && name.size() <= longest) return;
  throw Error(text('\'', name, "' cannot name ", role, ": start with a lower-case letter, and use at most ",
                   longest, " such letters, digits, '-' and '_'"));
}

void check_description(const Family& family) {
  check_name("a family", family.name);
  for (const auto& [name, value] : family.defaults.own) check_name("a setting of " + family.name, name);

  const OptionChecks checks(family.name);
  if (!family.build) checks.fail("a family needs `build`, such as construct<TheModel>");
  const bool reads_folders = !family.folder.model_types.empty();
  if (reads_folders != (family.folder.from_config != nullptr)) {
    checks.fail("`folder` needs both model_types and from_config");
  }
  const bool takes_tokens = holds_ids(family.takes);
  if (takes_tokens && family.defaults.context < 1) {
    checks.fail("a family that takes tokens needs a default context");
  }
  if (family.takes == SampleKind::texts && !family.has_trunk()) {
    checks.fail("a family that takes texts needs head_layers");
  }
  if (!takes_tokens && family.context_is_limit) {
    checks.fail("context_is_limit is for a family that takes tokens");
  }
}

class Registry {
 public:
  Registry() {
    for (families::TableEntry& entry : families::table()) {
      const Family& family = add(std::move(entry.family));
      if (entry.is_default) defaults_[family.takes] = &family;
    }
  }

  const Family& add(Family family) {
    check_description(family);
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(families_, family.name, &Family::name) > 0) {
      throw Error(text("there is already a family '", family.name,
                       "': register each family once, under a name of its own"));
    }
    return families_.emplace_back(std::move(family));
  }

  std::vector<const Family*> all() const {
    const std::scoped_lock lock(mutex_);
    std::vector<const Family*> listed;
    for (const Family& family : families_) listed.push_back(&family);
    return listed;
  }

  const Family& default_for(SampleKind samples) const {
    if (!defaults_.contains(samples)) throw Error("there is no default model for such data: name one");
    return *defaults_.at(samples);
  }

 private:
  mutable std::mutex mutex_;
  std::deque<Family> families_;  // A deque grows without moving what it holds.
  std::map<SampleKind, const Family*> defaults_;
};

// Made at its first use and never destroyed, so that it serves a program's static objects in any order.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

const Family* register_family(Family family) { return &registry().add(std::move(family)); }

const Family* find_family(std::string_view name) {
  for (const Family* family : all_families()) {
    if (family->name == name) return family;
  }
  return nullptr;
}

const Family& family_named(std::string_view name) {
  if (const Family* family = find_family(name)) return *family;
  throw Error(text("there is no model '", name, "': choose one of ", join(model_kinds(), ", ")));
}

const Family& default_family(SampleKind samples) { return registry().default_for(samples); }

std::vector<const Family*> all_families() { return registry().all(); }

std::vector<std::string> model_kinds() {
  std::vector<std::string> names;
  for (const Family* family : all_families()) names.push_back(family->name);
  return names;
}

}  // namespace graft
