#pragma once

#include <string>
#include <string_view>

/// Any bytes, as text that stays text. What is not UTF-8, or could drive a terminal, is written as \xNN.
namespace rasterfeed {

std::string json_string(std::string_view text);
/// A spreadsheet will not take it for a formula.
std::string csv_cell(std::string_view text);

}  // namespace rasterfeed
