// The JSON file that gives weights their bits layer by layer.
#include "tools/cli/weight_bits_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"

namespace mxflow::tools {
namespace {

using Parsed = nlohmann::json;

// The library would keep the last of two equal keys without a word.
Parsed parse(std::string text) {
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Parsed::parse_event_t event, const Parsed& parsed) {
    if (depth > 2) invalid("it is nested too deeply to be a list of layers");
    if (event == Parsed::parse_event_t::object_start) keys.emplace_back();
    if (event == Parsed::parse_event_t::object_end) keys.pop_back();
    if (event == Parsed::parse_event_t::key && !keys.back().insert(parsed).second) {
      invalid("{} is given twice", quote(parsed.get<std::string>()));
    }
    return true;
  };
  try {
    return Parsed::parse(text, check, true, true);
  } catch (const Parsed::exception& error) {
    const std::string kind = dfp::identify_file(std::string_view(text).substr(0, dfp::kFileHeadSize));
    if (!kind.empty() && kind != dfp::kTextFile) invalid("it is not JSON: the file is {}", kind);
    const std::string_view message = error.what();
    invalid("it is not JSON: {}", printable(message.substr(message.find(']') + 2)));
  }
}

int bits_in(const Parsed& value, const std::string& key) {
  for (const int bits : {4, 8, 16}) {
    if (value == bits || value == std::to_string(bits)) return bits;
  }
  invalid("{} must be 4, 8 or 16, not {}", quote(key), printable(value.dump()));
}

WeightBits bits_of(const Parsed& tree) {
  constexpr std::string_view kForm = R"({"default": 8, "layers": {"NAME": 16}})";
  if (!tree.is_object()) invalid("it must have the form {}", kForm);
  WeightBits bits;
  for (const auto& [key, value] : tree.items()) {
    if (key == "default") {
      bits.others = bits_in(value, key);
    } else if (key == "layers" && value.is_object()) {
      for (const auto& [name, width] : value.items()) bits.layers[name] = bits_in(width, name);
    } else {
      invalid("{} does not fit the form {}", quote(key), kForm);
    }
  }
  return bits;
}

}  // namespace

WeightBits read_weight_bits(const std::string& path) {
  const std::string text = dfp::InputFile(path).read_all();
  return with_context([&] { return quote(path); }, [&] { return bits_of(parse(text)); });
}

void write_weight_bits(const std::string& path, const WeightBits& bits) {
  const Parsed tree{{"default", bits.others}, {"layers", bits.layers}};
  dfp::OutputFile file(path);
  file.write(tree.dump(2, ' ', false, Parsed::error_handler_t::replace) + '\n');
  file.commit();
}

}  // namespace mxflow::tools
