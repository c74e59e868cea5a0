// Names for contents.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

struct XXH3_state_s;

namespace mxflow::cache {

// 128 bits in hexadecimal. Empty for none.
using Digest = std::string;

inline constexpr size_t kDigestSize = 32;
inline constexpr size_t kSecretSize = 192;

// XXH3 is fast, and with its usual secret anyone could make a file that takes another's name. So each cache has its
// own.
class Digester {
 public:
  // The secret must outlive it.
  explicit Digester(std::string_view secret);

  Digester& add(std::span<const std::byte> bytes);
  Digester& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  Digest digest() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace mxflow::cache
