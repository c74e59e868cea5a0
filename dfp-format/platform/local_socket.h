// A connection to a service of this machine, through a socket's file.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <system_error>

namespace mxflow::platform {

class LocalSocket {
 public:
  LocalSocket() = default;
  ~LocalSocket();
  LocalSocket(const LocalSocket&) = delete;
  LocalSocket& operator=(const LocalSocket&) = delete;

  // It stays unconnected, with no error, if no service listens there. No later wait takes longer than the timeout.
  std::error_code connect(const std::string& path, int timeout_ms);
  bool is_connected() const { return number_ >= 0; }

  // Sends all of one, and then fills all of the other.
  bool ask(std::span<const std::byte> request, std::span<std::byte> reply) const;

 private:
  int number_ = -1;
};

}  // namespace mxflow::platform
