// Looking for a compiled program in the cache.
#include "bindings/python/cache.h"

#include <algorithm>

#include "dfp-format/platform/build_identity.h"

namespace mxflow::python {

nb::object find_program(const nb::bytes& compiler, const std::vector<nb::bytes>& flags, const Source& source) {
  const std::string module = string_of(compiler);
  const std::string name = string_of(source.first);
  std::vector<std::string> settings;
  std::ranges::transform(flags, std::back_inserter(settings), string_of);
  std::optional<std::span<const std::byte>> contents;
  if (!source.second.is_none()) {
    const auto bytes = nb::cast<nb::bytes>(source.second);
    contents.emplace(static_cast<const std::byte*>(bytes.data()), bytes.size());
  }
  std::optional<cache::KeptProgram> kept;
  {
    const WithoutGil released;
    kept = cache::ProgramEntry(platform::build_identity_of(module), settings, name, contents).find();
  }
  return kept ? nb::object(hand_over(std::move(*kept))) : nb::none();
}

}  // namespace mxflow::python
