// The part of mxa_manager's protocol that locks modules. A message is the client's number, a type, and arguments.
#include "runtime/devices/mxa/manager_lock.h"

#include <optional>

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/process.h"

namespace mxflow::runtime {
namespace {

constexpr const char* kManagerSocket = "/run/mxa_manager/10000.sock";

constexpr uint32_t kConnectMessage = 0;
constexpr uint32_t kLockMessage = 4;
constexpr uint32_t kStatusMessage = 6;

constexpr uint32_t kFirstProtocol = 0;  // Every version of the service takes it.
constexpr uint32_t kUnlock = 0;
constexpr uint32_t kTryLock = 2;

constexpr uint32_t kDone = 0;
constexpr uint32_t kWelcome = 1;
constexpr uint32_t kAlreadyLocked = 202;

struct ManagerReply {
  uint32_t sender;
  uint32_t type;
  uint32_t status;
  uint32_t value;
};

std::optional<ManagerReply> ask_manager(const platform::LocalSocket& socket, std::initializer_list<uint32_t> words) {
  ManagerReply reply{};
  const bool answered = socket.ask(std::as_bytes(std::span(words)), std::as_writable_bytes(std::span(&reply, 1)));
  return answered && reply.type == kStatusMessage ? std::optional(reply) : std::nullopt;
}

}  // namespace

// Closing the socket would unlock it too, but only a moment later. A forked child shares its parent's socket.
ManagerLock::~ManagerLock() {
  if (is_locked_ && fork_depth_ == fork_depth()) ask_manager(socket_, {client_, kLockMessage, module_, kUnlock});
}

bool ManagerLock::try_lock(uint32_t module, int timeout_ms) {
  const std::string named = platform::trusted_variable("MXFLOW_MXA_MANAGER");
  const std::string path = named.empty() ? kManagerSocket : named;
  if (const std::error_code error = socket_.connect(path, timeout_ms)) {
    fail(ErrorKind::kDevice, "cannot reach mxa_manager at {}: {}", quote(path), error.message());
  }
  if (!socket_.is_connected()) return true;
  const auto ask = [&](std::initializer_list<uint32_t> words) {
    const std::optional<ManagerReply> reply = ask_manager(socket_, words);
    if (!reply) fail(ErrorKind::kDevice, "mxa_manager did not answer at {}", quote(path));
    return *reply;
  };
  ManagerReply reply = ask({0, kConnectMessage, kFirstProtocol});
  if (reply.status == kWelcome) {
    client_ = reply.value;
    module_ = module;
    reply = ask({client_, kLockMessage, module, kTryLock});
    is_locked_ = reply.status == kDone;
    if (is_locked_ || reply.status == kAlreadyLocked) return is_locked_;
  }
  fail(ErrorKind::kDevice, "mxa_manager refuses module {} with status {}", module, reply.status);
}

}  // namespace mxflow::runtime
