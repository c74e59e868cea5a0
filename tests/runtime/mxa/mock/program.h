// What the mock reads from a vendor DFP. Like MemryX's driver it has no length to go by, and trusts the bytes.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace mock {

struct Port {
  int model = 0;
  int32_t format = 0;
  std::array<int32_t, 4> shape{};  // Height, width, depth and channels.
  bool converts_range = false;
  std::vector<int32_t> dummies;
};

struct Program {
  int chips = 0;
  std::map<int, Port> inputs;  // The active ones, by their numbers.
  std::map<int, Port> outputs;
};

class Parser {
 public:
  explicit Parser(const char* bytes) : next_(bytes) {}

  // False if it is of no version that the driver knows.
  bool read(Program& program) {
    const int64_t version = take(8);
    if (version == 5) read_flat(program);
    if (version == 6) read_tree(program);
    return version == 5 || version == 6;
  }

 private:
  int64_t take(int size) {
    int64_t number = 0;
    std::memcpy(&number, next_, size);
    next_ += size;
    return number;
  }

  void skip_counted(int size) {
    const int64_t length = take(size);
    next_ += length;
  }

  void read_flat(Program& program) {
    take(8);
    for (const int size : {1, 4, 1, 4}) skip_counted(size);
    program.chips = (take(4) >> 8) & 0xFF;
    const int inputs = take(1);
    const int outputs = take(1);
    for (int index = 0; index < inputs + outputs; ++index) {
      const int mark = take(1);
      if (mark < 0x80) continue;
      Port& port = (index < inputs ? program.inputs : program.outputs)[mark - 0x80];
      port.model = take(3) >> 16;
      skip_counted(2);
      port.format = take(1);
      if (index < inputs) {
        port.converts_range = take(1) == 1;
        take(8);
      }
      for (int axis = 0; axis < 4; ++axis) port.shape[axis] = take(axis == 3 ? 4 : 2);
      if (index < inputs || take(1) != 1) continue;
      next_ += 10;
      for (int left = take(2); left > 0; --left) port.dummies.push_back(take(2));
    }
  }

  // Notes every number under its path, as "/inport_info/0/port", and a list's length under its own.
  void walk(int type, const std::string& path) {
    if (type == 0x01) {
      for (int64_t left = take(4); left > 0; --left) {
        const std::string inner = path + '/' + next_;
        next_ += 64;
        walk(take(1), inner);
      }
    } else if (type == 0x02 || type == 0xA2) {
      const int member = take(1);
      const int64_t count = numbers_[path] = take(4);
      for (int64_t index = 0; index < count; ++index) walk(member, path + '/' + std::to_string(index));
    } else if (type == 0x03 || type == 0x60 || type == 0x61) {
      skip_counted(type == 0x60 ? 4 : 8);
    } else {
      numbers_[path] = take(type == 0x70 ? 1 : type == 0x50 ? 4 : 1 << (type / 16 - 1));
    }
  }

  std::map<int, Port> ports_under(const std::string& list) {
    std::map<int, Port> ports;
    for (int64_t index = 0; index < numbers_[list]; ++index) {
      const std::string entry = list + '/' + std::to_string(index);
      const auto number = [&](const std::string& key) { return numbers_[entry + key]; };
      if (number("/active") == 0) continue;
      Port& port = ports[number("/port")];
      port.model = number("/model_index");
      port.format = number("/packing_format/as_int");
      for (int axis = 0; axis < 4; ++axis) port.shape[axis] = number("/mxa_shape/" + std::to_string(axis));
      port.converts_range = number("/range_convert/enabled") == 1;
      for (int64_t dummy = 0; number("/hpoc/enabled") == 1 && dummy < number("/hpoc/channels"); ++dummy) {
        port.dummies.push_back(number("/hpoc/channels/" + std::to_string(dummy)));
      }
    }
    return ports;
  }

  void read_tree(Program& program) {
    walk(take(1), "");
    program = {static_cast<int>(numbers_["/sim_meta/num_mpus"]), ports_under("/inport_info"),
               ports_under("/outport_info")};
  }

  const char* next_;
  std::map<std::string, int64_t> numbers_;
};

}  // namespace mock
