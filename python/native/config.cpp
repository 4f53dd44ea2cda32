#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>

#include <string>

#include "bindings.h"
#include "common/base/fail.h"
#include "formats/core/formats.h"

namespace rasterfeed::python {
namespace {

nb::object text_of(const YamlNode& node, const std::string& file) {
  nb::object text = nb::steal(PyUnicode_DecodeUTF8(node.text.data(), std::ssize(node.text), nullptr));
  if (text) return text;
  PyErr_Clear();
  fail_input("{}: line {} is not UTF-8; save the file in that encoding", file, node.line);
}

nb::object data_of(const YamlNode& node, const std::string& file) {
  using enum YamlNode::Kind;
  if (!node.tag.empty()) refuse_tag(node, file);
  if (node.kind == null) return nb::none();
  if (node.kind == boolean) return nb::bool_(node.number != 0);
  if (node.kind == real) return nb::float_(node.number);
  if (node.kind == text) return text_of(node, file);
  if (node.kind == integer) {
    std::string digits = node.text;  // A double would round a long integer.
    std::erase(digits, '_');
    return nb::module_::import_("builtins").attr("int")(digits.c_str(), 0);
  }
  nb::list items;
  for (const YamlNode& item : node.items) items.append(data_of(item, file));
  if (node.kind == list) return node.is_tuple ? nb::object(nb::tuple(items)) : nb::object(items);
  nb::dict entries;
  for (std::size_t i = 0; i < node.keys.size(); ++i) {
    const nb::object key = data_of(node.keys[i], file);
    if (PyObject_Hash(key.ptr()) == -1) {
      PyErr_Clear();
      fail_input("{}: line {} has a list or a mapping as a key; write a name", file, node.keys[i].line);
    }
    entries[key] = items[i];
  }
  return entries;
}

}  // namespace

void bind_config_text(nb::module_& module) {
  module.def("parse_yaml", [](const nb::bytes& text, const std::filesystem::path& file) {
    return data_of(parse_yaml({text.c_str(), text.size()}, file.string(), all_config_keys()), file.string());
  });
  static const std::vector<ConfigKey> keys = all_config_keys();
  module.def("is_config_section", [](std::string_view name) { return is_config_section(keys, name); });
  module.def("resembles_a_setting", [](std::string_view word) { return resembles_a_setting(keys, word); });
}

}  // namespace rasterfeed::python
