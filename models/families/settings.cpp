#include "models/families/settings.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/families/family.h"
#include "models/families/listing.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

[[noreturn]] void refuse_setting(const OptionChecks& checks, std::string_view name) {
  checks.fail(text("this model has no setting '", name, '\''));
}

// A family has just the settings for which it has a default.
template <class Value>
Value given_or_default(const OptionChecks& checks, std::string_view name, const Value& given,
                       const Value& usual) {
  if (given == Value{}) return usual;
  if (usual == Value{}) refuse_setting(checks, name);
  return given;
}

OwnSettings own_with_defaults(const OptionChecks& checks, const OwnSettings& given, OwnSettings all) {
  for (const auto& [name, value] : given) {
    if (!all.contains(name)) refuse_setting(checks, name);
    SettingValue& usual = all.at(name);
    const std::optional<SettingValue> typed = value.in_type_of(usual);
    if (!typed) checks.fail(text(name, " must be ", usual.type_name(), ", not '", value.written(), '\''));
    usual = *typed;
  }
  return all;
}

ModelSettings with_defaults(const OptionChecks& checks, ModelSettings settings,
                            const SettingDefaults& usual) {
  settings.layers = given_or_default(checks, "layers", settings.layers, usual.layers);
  settings.heads = given_or_default(checks, "heads", settings.heads, usual.heads);
  settings.width = given_or_default(checks, "width", settings.width, usual.width);
  settings.context = given_or_default(checks, "context", settings.context, usual.context);
  settings.hidden = given_or_default(checks, "hidden", settings.hidden, usual.hidden);
  settings.own = own_with_defaults(checks, settings.own, usual.own);
  return settings;
}

void check_size(const OptionChecks& checks, std::string_view name, int64_t size,
                int64_t highest = ModelSettings::max_size) {
  if (size < 1 || size > highest) checks.fail(text(name, " must be from 1 to ", highest, ", not ", size));
}

// A size that is still 0 is one that the family does not have.
void check_ranges(const OptionChecks& checks, const ModelSettings& settings) {
  if (settings.layers != 0) check_size(checks, "layers", settings.layers, ModelSettings::max_layers);
  if (settings.heads != 0) check_size(checks, "heads", settings.heads);
  if (settings.width != 0) check_size(checks, "width", settings.width);
  if (settings.context != 0) check_size(checks, "context", settings.context);
  for (const int64_t size : settings.hidden) check_size(checks, "a hidden size", size);
  for (const int64_t size : settings.input) check_size(checks, "an input size", size);
  const bool has_no_head = settings.outputs == 0 && settings.family().has_trunk();
  if (!has_no_head) check_size(checks, "outputs", settings.outputs);
  checks.fraction("dropout", settings.dropout);
}

void check_input(const OptionChecks& checks, const std::vector<int64_t>& input, SampleKind takes) {
  if (holds_ids(takes)) return;
  if (input.empty()) checks.fail("input must give the sizes of one sample");
  if (takes == SampleKind::images && input.size() != 3) {
    checks.fail(text("it takes images [channels, height, width], and a sample is [", join(input, ", "), ']'));
  }
}

void check_adapters(const OptionChecks& checks, const ModelSettings& settings) {
  if (settings.lora_rank != 0) check_size(checks, "lora_rank", settings.lora_rank);
  checks.at_least("lora_alpha", settings.lora_alpha, 0);
  if (settings.lora_rank == 0 && settings != settings.without_adapters()) {
    checks.fail(text(option_text(settings.lora_on.empty() ? "lora_alpha" : "lora_on"), " needs ",
                     option_text("lora_rank")));
  }
  for (const std::string& glob : settings.lora_on) {
    // A checkpoint has commas between them.
    if (glob.empty() || glob.find(',') != std::string::npos) {
      checks.fail(text("a glob of ", option_text("lora_on"), " cannot be empty or hold a comma, as '", glob,
                       "' does"));
    }
  }
}

}  // namespace

ModelSettings ModelSettings::without_adapters() const {
  ModelSettings plain = *this;
  plain.lora_rank = 0;
  plain.lora_alpha = 0;
  plain.lora_on.clear();
  return plain;
}

const Family& ModelSettings::family() const { return family_named(kind); }

bool ModelSettings::is_language_model() const { return family().takes == SampleKind::tokens; }

void ModelSettings::require_one_of(const std::string& name, const std::vector<std::string>& allowed) const {
  const std::string& word = own.at(name).written();
  if (std::ranges::count(allowed, word) > 0) return;
  OptionChecks(kind).fail(text(name, " must be ", in_words(allowed, "or"), ", not ", in_quotes(word)));
}

ModelSettings ModelSettings::completed() const {
  const Family& its = family();
  const OptionChecks checks(kind);
  check_adapters(checks, *this);
  if (untied_head && !its.can_untie_head) refuse_setting(checks, "untied_head");

  ModelSettings all = with_defaults(checks, *this, its.defaults);
  if (holds_ids(its.takes)) all.input.clear();
  if (lora_alpha == static_cast<double>(lora_rank)) all.lora_alpha = 0;  // One spelling for a scale of 1.
  if (its.derive) its.derive(*this, all);

  check_input(checks, all.input, its.takes);
  check_ranges(checks, all);
  if (its.check) its.check(all, checks);
  return all;
}

}  // namespace graft
