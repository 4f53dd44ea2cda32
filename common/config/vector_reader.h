#pragma once

#include "common/config/yaml_section.h"
#include "rasterfeed/config.h"

/// The sections of a config that are about vectors and attributes.
namespace rasterfeed {

/// Reads `sample_params`. Unless that names the inputs, they follow from the sections and keys that the config has.
void read_sample_params(const YAML::Node& root, const std::string& file, Config& config);

/// Reads `data_generation_params`, and the two histories in `model`.
VectorConfig read_vector_config(const YAML::Node& root, const std::string& file, YamlSection& model);

/// Reads `DATA_CONFIG`, as MTR's own configs have it.
void read_mtr_config(const YAML::Node& root, const std::string& file, Config& config);

}  // namespace rasterfeed
