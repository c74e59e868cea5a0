// No service that mxflow talks to listens at a socket's file on Windows.
#include "dfp-format/platform/local_socket.h"

namespace mxflow::platform {

LocalSocket::~LocalSocket() = default;
std::error_code LocalSocket::connect(const std::string& /*path*/, int /*timeout_ms*/) { return {}; }
bool LocalSocket::ask(std::span<const std::byte> /*request*/, std::span<std::byte> /*reply*/) const { return false; }

}  // namespace mxflow::platform
