// Unix sockets.
#include "dfp-format/platform/local_socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace mxflow::platform {

LocalSocket::~LocalSocket() {
  if (is_connected()) close(number_);
}

std::error_code LocalSocket::connect(const std::string& path, int timeout_ms) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return std::make_error_code(std::errc::filename_too_long);
  path.copy(address.sun_path, path.size());
  const timeval timeout{timeout_ms / 1000, timeout_ms % 1000 * 1000L};
  number_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (is_connected() && setsockopt(number_, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
      setsockopt(number_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
      TEMP_FAILURE_RETRY(::connect(number_, reinterpret_cast<const sockaddr*>(&address), sizeof address)) == 0) {
    return {};
  }
  const int error = errno;
  if (is_connected()) close(std::exchange(number_, -1));
  return {error == ENOENT || error == ECONNREFUSED ? 0 : error, std::generic_category()};
}

bool LocalSocket::ask(std::span<const std::byte> request, std::span<std::byte> reply) const {
  return TEMP_FAILURE_RETRY(send(number_, request.data(), request.size(), MSG_NOSIGNAL)) == std::ssize(request) &&
         TEMP_FAILURE_RETRY(recv(number_, reply.data(), reply.size(), MSG_WAITALL)) == std::ssize(reply);
}

}  // namespace mxflow::platform
