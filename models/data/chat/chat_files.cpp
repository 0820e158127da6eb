#include "models/data/chat/chat_files.h"

#include <map>
#include <string_view>

#include "framework/io/file_error.h"
#include "models/data/jinja/read_json.h"

namespace graft {
namespace {

constexpr std::string_view config_file = "tokenizer_config.json";

std::string path_among(const ChatFiles& files, std::string_view file) {
  const bool needs_slash = !files.folder.empty() && !files.folder.ends_with('/');
  return text(files.folder, needs_slash ? "/" : "", file);
}

jinja::Entries members_of_file(const std::string& contents, const std::string& path) {
  if (contents.empty()) return {};
  const jinja::Value object = jinja::read_json(contents, path);
  if (object.mapping() == nullptr)
    throw file_error(path, "must hold a JSON object, not ", object.description());
  return object.as_entries();
}

// A token is a string, or an object with the string as its "content". Flags such as add_bos_token are
// neither.
SpecialTokens tokens_among(const jinja::Entries& members) {
  SpecialTokens tokens;
  for (const auto& [key, value] : members) {
    const std::string& name = key.as_string().bytes();
    if (name == "extra_special_tokens" && value.mapping() != nullptr)
      tokens.merge(tokens_among(value.as_entries()));
    if (!name.ends_with("_token")) continue;
    const jinja::Value* content =
        value.mapping() != nullptr ? jinja::find_entry(value.as_entries(), "content") : &value;
    if (content != nullptr && content->string() != nullptr) tokens[name] = content->string()->bytes();
  }
  return tokens;
}

// From [{"name": "default", "template": "..."}, ...] or {"default": "...", ...}.
std::map<std::string, std::string> templates_by_name(const jinja::Value& listed, const std::string& path) {
  std::map<std::string, std::string> sources;
  const auto add = [&](const jinja::Value* name, const jinja::Value* source) {
    if (name == nullptr || name->string() == nullptr || source == nullptr || source->string() == nullptr)
      throw file_error(
          path,
          "\"chat_template\" must be a string, or a list of objects with a \"name\" and a \"template\"");
    sources[name->string()->bytes()] = source->string()->bytes();
  };
  if (listed.mapping() != nullptr) {
    for (const auto& [name, source] : listed.as_entries()) add(&name, &source);
    return sources;
  }
  for (const jinja::Value& item :
       listed.sequence() != nullptr ? listed.sequence()->items : jinja::Values{listed}) {
    const jinja::Entries members = item.mapping() != nullptr ? item.as_entries() : jinja::Entries();
    add(jinja::find_entry(members, "name"), jinja::find_entry(members, "template"));
  }
  return sources;
}

}  // namespace

SpecialTokens read_special_tokens(const ChatFiles& files) {
  const jinja::Entries config = members_of_file(files.tokenizer_config, path_among(files, config_file));
  SpecialTokens configured = tokens_among(config);
  SpecialTokens mapped =
      tokens_among(members_of_file(files.special_tokens_map, path_among(files, "special_tokens_map.json")));
  // transformers lets the map win only over a config of the old kind, which does not list the added tokens.
  if (jinja::find_entry(config, "added_tokens_decoder") == nullptr) configured.swap(mapped);
  configured.merge(mapped);
  return configured;
}

std::optional<chat::TemplateSources> chat::find_templates(const ChatFiles& files) {
  if (!files.chat_template.empty())
    return TemplateSources{
        .usual = {.source = files.chat_template, .name = path_among(files, "chat_template.jinja")}};

  const std::string path = path_among(files, config_file);
  const jinja::Entries config = members_of_file(files.tokenizer_config, path);
  const jinja::Value* found = jinja::find_entry(config, "chat_template");
  if (found == nullptr || !found->is_true()) return std::nullopt;
  const std::string name = path + ": chat_template";
  if (found->string() != nullptr)
    return TemplateSources{.usual = {.source = found->string()->bytes(), .name = name}};

  const std::map<std::string, std::string> named = templates_by_name(*found, path);
  if (!named.contains("default")) {
    const std::string names = join(named, ", ", [](const auto& entry) { return in_quotes(entry.first); });
    throw file_error(path, "has no chat template named 'default', only ", names);
  }
  TemplateSources sources = {.usual = {.source = named.at("default"), .name = name + " 'default'"}};
  if (named.contains("tool_use"))
    sources.with_tools = {.source = named.at("tool_use"), .name = name + " 'tool_use'"};
  return sources;
}

}  // namespace graft
