// The provider's options, which ONNX Runtime keeps among a session's settings.
#include "bindings/provider/options.h"

#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <ranges>

#include "dfp-format/base/fail.h"

namespace mxflow::provider {
namespace {

using llvm::StringRef;

bool parse_switch(StringRef text) {
  if (text == "1" || text.equals_insensitive("true")) return true;
  if (text == "0" || text.equals_insensitive("false")) return false;
  invalid("it must be 0 or 1, not {}", quote(text));
}

int parse_count(StringRef text, int most) {
  int count = 0;
  if (text.getAsInteger(10, count) || count < 0 || count > most) {
    invalid("it must be a number from 0 to {}, not {}", most, quote(text));
  }
  return count;
}

template <class Table>
const auto& look_up(const Table& table, StringRef name) {
  const auto found = table.find(name);
  if (found == table.end()) invalid("{} is not one of {}", quote(name), fmt::join(std::views::keys(table), ", "));
  return found->second;
}

// int8 is left out, since it needs samples.
Precision parse_precision(StringRef text) {
  static const std::map<std::string_view, Precision> precisions{{"fp32", Precision::kFp32},
                                                                {"fp16", Precision::kFp16},
                                                                {"bf16", Precision::kBf16},
                                                                {"int8-weights", Precision::kInt8Weights},
                                                                {"int4", Precision::kInt4}};
  return look_up(precisions, text);
}

// A partition that cannot be opened is left to ONNX Runtime, which must not hide that a GPU is missing.
std::string parse_device(StringRef text) {
  if (text == "cpu") return text.str();
  const StringRef family = text.split(':').first;
  if (family != "cuda" && family != "opencl") {
    invalid("it must be cpu, cuda or opencl, or a GPU such as cuda:1, not {}", quote(text));
  }
  std::string problem = "there is no such device";
  for (const DeviceInfo& device : list_devices()) {
    if (device.name != text && device.name != family && StringRef(device.name).split(':').first != text) continue;
    if (device.problem.empty()) return text.str();
    problem = device.problem;
  }
  fail(ErrorKind::kDevice, "cannot use {}: {}", quote(text), problem);
}

void set_option(Options& options, StringRef name, StringRef value) {
  static const std::map<std::string_view, void (*)(Options&, StringRef)> setters{
      {"device", [](Options& to, StringRef text) { to.session.device = parse_device(text); }},
      {"half", [](Options& to, StringRef text) { to.session.half = parse_switch(text); }},
      {"min_nodes", [](Options& to, StringRef text) { to.min_nodes = parse_count(text, INT32_MAX); }},
      {"narrow_arithmetic", [](Options& to, StringRef text) { to.narrow_arithmetic = parse_switch(text); }},
      {"precision", [](Options& to, StringRef text) { to.precision = parse_precision(text); }},
      {"threads", [](Options& to, StringRef text) { to.session.threads = parse_count(text, 1024); }},
      {"use_tf32", [](Options& to, StringRef text) { to.session.tf32 = parse_switch(text); }},
      {"winograd", [](Options& to, StringRef text) { to.session.winograd = parse_switch(text); }},
  };
  with_context([&] { return fmt::format("{}'s option {}", kProviderName, quote(name)); },
               [&] { look_up(setters, name)(options, value); });
}

}  // namespace

Options read_options(const Host& host, const OrtSessionOptions* session) {
  const Owned<OrtKeyValuePairs> entries(host.get<OrtKeyValuePairs*>(&OrtApi::GetSessionOptionsConfigEntries, session),
                                        host->ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  host->GetKeyValuePairs(entries.get(), &keys, &values, &count);
  const std::string prefix = "ep." + StringRef(kProviderName).lower() + ".";
  Options options;
  for (size_t index = 0; index < count; ++index) {
    StringRef key = keys[index];
    if (key == "ep.context_enable") options.saves_context = StringRef(values[index]) == "1";
    if (key.consume_front(prefix)) set_option(options, key, values[index]);
  }
  return options;
}

}  // namespace mxflow::provider
