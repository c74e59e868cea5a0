// A stand-in for the locks of MemryX's service mxa_manager, after the source of its version 2.2.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

namespace mock {

class Manager {
 public:
  explicit Manager(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    if (bind(listener_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 || listen(listener_, 4) != 0) {
      throw std::runtime_error("cannot listen at " + path);
    }
    acceptor_ = std::jthread([this] {
      std::vector<std::jthread> clients;
      for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0;) {
        clients.emplace_back(&Manager::serve, this, client, 7 + clients.size());
      }
    });
  }

  // It leaves its socket's file behind, as the service does.
  ~Manager() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    close(listener_);
  }
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;

  std::array<std::atomic<uint32_t>, 2> owners{};  // Of each module: a client, or 0.
  std::atomic<bool> is_mute = false;

 private:
  uint32_t lock(uint32_t client, uint32_t module, uint8_t action) {
    if (module >= owners.size()) return 2;
    uint32_t expected = action == 0 ? client : 0;
    if (action == 0) return owners[module].compare_exchange_strong(expected, 0) ? 0 : 203;
    if (action == 2) return owners[module].compare_exchange_strong(expected, client) ? 0 : 202;
    return 201;
  }

  void serve(int socket, uint32_t client) {
    const auto next = [&] {
      uint32_t word = 0;
      return recv(socket, &word, sizeof word, MSG_WAITALL) == sizeof word ? word : UINT32_MAX;
    };
    for (uint32_t status = 0; status != 100 && status != 103;) {
      const uint32_t sender = next();
      const uint32_t type = next();
      const uint32_t argument = next();
      if (type == 0 && (argument == 0 || argument == 20)) {
        status = 1;
      } else if (type == 4) {
        const auto action = static_cast<uint8_t>(next());
        status = sender == client ? lock(client, argument, action) : 103;
      } else {
        status = 100;
      }
      const std::array<uint32_t, 4> reply{0, 6, status, status == 1 ? client : 0};
      if (!is_mute) send(socket, reply.data(), sizeof reply, MSG_NOSIGNAL);
    }
    for (uint32_t module = 0; module < owners.size(); ++module) lock(client, module, 0);
    close(socket);
  }

  int listener_ = socket(AF_UNIX, SOCK_STREAM, 0);
  std::jthread acceptor_;
};

}  // namespace mock
