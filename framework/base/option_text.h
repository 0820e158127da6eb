#pragma once

#include <string>
#include <string_view>

// How messages name options. The library knows only their C++ names. A program that offers them under other
// names, as the command does with its flags, says how to spell them. They are spelt as a message is put
// together, so nothing else in it, such as the name of a user's column, can be taken for an option.

namespace graft {

/// An option for a message, by the name of its member, perhaps with a value to give it. By default
/// "`partial_init`", or "`date_order = dmy`".
std::string option_text(std::string_view member, std::string_view value = {});

/// `value` is empty if the message names only the option.
using OptionSpelling = std::string (*)(std::string_view member, std::string_view value);

/// Sets the spelling for the whole process, as a locale is set. Call it before anything else of the library.
void spell_options_with(OptionSpelling spelling);

}  // namespace graft
