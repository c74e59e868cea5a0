// Writing files with the headers of MemryX's DFPs, for the mock driver.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace mxflow::test {

struct VendorPort {
  int number;
  int model;
  int format;
  std::array<int, 4> shape;  // Height, width, depth and channels.
  std::vector<int> dummies;
  bool converts_range = false;
};

// By default, model 0 takes raw bytes, and GBF80 that comes back with its channel 1 as a dummy. Model 1, whose ports
// lie between those, takes float32, of which channel 0 is then a dummy. An inactive port stands before the others.
struct VendorFile {
  int chips = 2;
  std::vector<VendorPort> inputs{{1, 0, 2, {2, 2, 1, 3}}, {2, 1, 5, {1, 1, 2, 3}}, {3, 0, 0, {1, 2, 1, 4}}};
  std::vector<VendorPort> outputs{{1, 1, 5, {1, 1, 2, 2}, {0}}, {2, 0, 2, {2, 2, 1, 3}}, {3, 0, 0, {1, 2, 1, 3}, {1}}};

  std::string version5() const {
    std::string header = counted(1, "today") + counted(4, "models") + counted(1, "1.0") + counted(4, "-c 2") + '\4' +
                         number(1, chips) + number(2, 600) + number(1, inputs.size() + 1) +
                         number(1, outputs.size() + 1);
    for (const auto* ports : {&inputs, &outputs}) {
      header += '\0';
      for (const VendorPort& port : *ports) header += flat_port(port, ports == &inputs);
    }
    return number(8, 5) + counted(8, header) + microcode();
  }

  std::string version6() const {
    const Entries entries{entry("models", 0x02, '\x60' + number(4, 1) + counted(4, "net")),
                          entry("notes", 0x02, '\0' + number(4, 0)),
                          entry("sim_meta", 0x01, table({byte("intgen", 4), byte("num_mpus", chips)})),
                          entry("weights", 0xA2, '\x50' + number(4, 2) + number(8, 0)),
                          byte("num_inports", inputs.size() + 1),
                          byte("num_outports", outputs.size() + 1),
                          entry("inport_info", 0x02, port_list(inputs)),
                          entry("outport_info", 0x02, port_list(outputs)),
                          entry("hw_dfp", 0x03, counted(8, microcode()))};
    return number(8, 6) + '\1' + table(entries);
  }

 private:
  using Entries = std::vector<std::string>;

  static std::string number(size_t size, uint64_t value) { return {reinterpret_cast<const char*>(&value), size}; }
  static std::string counted(size_t size, const std::string& text) { return number(size, text.size()) + text; }
  static std::string microcode() { return counted(8, counted(4, "weights") + '\1' + counted(4, "registers")); }

  static std::string flat_shape(const VendorPort& port, size_t more_channels) {
    return number(2, port.shape[0]) + number(2, port.shape[1]) + number(2, port.shape[2]) +
           number(4, port.shape[3] + more_channels);
  }

  static std::string flat_port(const VendorPort& port, bool is_input) {
    std::string bytes = number(1, 0x80 + port.number) + number(2, 0) + number(1, port.model) + counted(2, "layer") +
                        number(1, port.format);
    if (is_input) return bytes + number(1, port.converts_range ? 1 : 0) + number(8, 0) + flat_shape(port, 0);
    bytes += flat_shape(port, 0);
    if (port.dummies.empty()) return bytes + '\0';
    bytes += '\1' + flat_shape(port, port.dummies.size()) + number(2, port.dummies.size());
    for (const int dummy : port.dummies) bytes += number(2, dummy);
    return bytes;
  }

  static std::string entry(std::string key, int type, const std::string& value) {
    key.resize(64);
    return key + number(1, type) + value;
  }
  static std::string byte(const std::string& key, uint64_t value) { return entry(key, 0x10, number(1, value)); }
  static std::string flag(const std::string& key, bool value) { return entry(key, 0x70, number(1, value ? 1 : 0)); }

  static std::string words(const std::string& key, const std::vector<int>& values) {
    std::string list = '\x20' + number(4, values.size());
    for (const int value : values) list += number(2, value);
    return entry(key, 0x02, list);
  }

  static std::string table(const Entries& entries) {
    std::string bytes = number(4, entries.size());
    for (const std::string& each : entries) bytes += each;
    return bytes;
  }

  static std::string port_list(const std::vector<VendorPort>& ports) {
    std::string list = '\1' + number(4, ports.size() + 1) + table({byte("port", 0), flag("active", false)});
    for (const VendorPort& port : ports) {
      const auto [height, width, depth, channels] = port.shape;
      const std::string shape =
          words("shape", {height, width, depth, channels + static_cast<int>(port.dummies.size())});
      list +=
          table({byte("port", port.number), flag("active", true), byte("port_set", 0), byte("mpu_id", 0),
                 byte("model_index", port.model), entry("packing_format", 0x01, table({byte("as_int", port.format)})),
                 words("mxa_shape", {height, width, depth, channels}),
                 entry("range_convert", 0x01, table({flag("enabled", port.converts_range)})),
                 entry("hpoc", 0x01,
                       table({flag("enabled", !port.dummies.empty()), shape, words("channels", port.dummies)}))});
    }
    return list;
  }
};

}  // namespace mxflow::test
