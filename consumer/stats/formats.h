#pragma once

#include "consumer/stats/summary.h"

/// A summary as text. docs/formats.md explains each figure.
namespace rasterfeed {

/// The version of the JSON and the CSV. Raise it when a figure goes or changes its meaning, not when one is added.
inline constexpr int stats_version = 1;

/// One line, without a newline.
std::string as_json(const Summary& summary);

/// Any bytes as one quoted cell, which a spreadsheet will not take for a formula.
std::string csv_cell(std::string_view text);
std::string csv_header();
/// A line for each trainer, or one if there is none.
std::string as_csv(const Summary& summary);

std::string as_view(const Summary& summary);

}  // namespace rasterfeed
