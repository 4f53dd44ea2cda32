#pragma once

#include <vector>

#include "common/os/files.h"

/// Each target defines the first two functions.
namespace rasterfeed::fuzz {

/// Sound inputs, from which the search starts.
std::vector<std::string> seeds();

/// It may refuse the input with an Error. Anything else that ends it is a finding.
void read(std::string_view input);

/// An empty folder of this name, which goes when the process ends.
fs::path scratch(const std::string& name);

/// Ends the process, as a finding.
void require(bool promise, const char* what);

/// For an input that stands for several files.
std::string join_parts(const std::vector<std::string>& parts);
std::vector<std::string_view> split_parts(std::string_view input);

}  // namespace rasterfeed::fuzz
