// Names for contents.
#include "dfp-format/cache/digest.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <new>

namespace mxflow::cache {

void Digester::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

Digester::Digester(std::string_view secret) : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset_withSecret(state_.get(), secret.data(), secret.size());
}

Digester& Digester::add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Digest Digester::digest() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace mxflow::cache
