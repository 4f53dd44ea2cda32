#pragma once

#include <string>

#include "common/config/yaml_section.h"
#include "rasterfeed/config.h"

/// The sections of a config that are about vectors and attributes.
namespace rasterfeed {

/// Reads `sample_params`. Unless that names the inputs, they follow from the sections and keys that the config has.
void read_sample_params(const YamlNode& root, const std::string& file, Config& config);

/// Reads `data_generation_params`, and the two histories in `model`.
VectorConfig read_vector_config(const YamlNode& root, const std::string& file, const YamlSection& model);

/// Reads `DATA_CONFIG`, as MTR's own configs have it. Its lengths must agree with those that `config` took from
/// `model`.
void read_mtr_config(const YamlNode& root, const std::string& file, const YamlSection& model, Config& config);

}  // namespace rasterfeed
