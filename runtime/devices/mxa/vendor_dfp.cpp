// The headers of MemryX's DFPs: version 5 is a row of fields, and version 6 is MXPACK.
#include "runtime/devices/mxa/vendor_dfp.h"

#include <algorithm>
#include <set>

#include "dfp-format/base/fail.h"
#include "runtime/devices/mxa/mxpack.h"

namespace mxflow::runtime {
namespace {

// The driver counts ports and dummy channels in a byte.
constexpr size_t kLongestList = UINT8_MAX;

class HeaderReader {
 public:
  explicit HeaderReader(VendorDfp& dfp) : dfp_(dfp) {}

  void read() {
    ByteCursor file(dfp_.bytes);
    file.number(8) == 5 ? read_fields(file) : read_pack(MxPack::read(file));
    if (dfp_.chips == 0 || dfp_.models.empty()) invalid("it has no chips or no models");
    for (size_t model = 0; model < dfp_.models.size(); ++model) {
      if (dfp_.models[model].inputs.empty() || dfp_.models[model].outputs.empty()) {
        invalid("model {} lacks inputs or outputs", model);
      }
    }
  }

 private:
  void add(bool is_output, uint8_t model, Flow flow, bool converts_range) {
    if (converts_range) {
      unsupported("input {} converts its range in the driver; compile it with a float or a raw input", flow.number);
    }
    if (!numbers_.emplace(is_output, flow.number).second) invalid("it lists port {} twice", flow.number);
    // The driver keeps 16 bits of each size, and counts dummies in a byte.
    const mxa::WirePort& port = flow.port;
    if (std::max({port.height, port.width, port.depth, port.channels}) > UINT16_MAX ||
        port.dummy_channels.size() > kLongestList) {
      unsupported("port {} has a size that the driver cannot take", flow.number);
    }
    if (flow.port.format == mxa::WireFormat::kFloat32) flow.port.dummy_channels.clear();  // The driver drops them.
    flow.check();
    dfp_.models.resize(std::max<size_t>(dfp_.models.size(), model + 1));
    (is_output ? dfp_.models[model].outputs : dfp_.models[model].inputs).push_back(std::move(flow));
  }

  // Its length, the weights, and the first of the configurations.
  static void check_microcode(ByteCursor code) {
    code.take(8);
    code.counted(4);
    code.take(1);
    code.counted(4);
  }

  void read_fields(ByteCursor file) {
    ByteCursor header = file.counted(8);
    check_microcode(file);
    for (const size_t size : {1, 4, 1, 4})
      header.counted(size);  // The date, the models, and the compiler and its flags.
    header.take(1);
    dfp_.chips = static_cast<int>(header.number(1));
    header.take(2);
    const uint64_t inputs = header.number(1);
    const uint64_t ports = inputs + header.number(1);
    for (uint64_t index = 0; index < ports; ++index) read_port_fields(header, index >= inputs);
  }

  void read_port_fields(ByteCursor& header, bool is_output) {
    constexpr uint64_t kActive = 0x80;
    const uint64_t mark = header.number(1);
    if ((mark & kActive) == 0) return;
    Flow flow{static_cast<uint8_t>(mark - kActive)};
    mxa::WirePort& port = flow.port;
    header.take(2);
    const uint64_t model = header.number(1);
    header.counted(2);
    port.format = static_cast<mxa::WireFormat>(header.number(1));
    const bool converts_range = !is_output && header.number(1) != 0;
    header.take(is_output ? 0 : 2 * sizeof(float));
    for (int64_t* size : {&port.height, &port.width, &port.depth}) *size = header.number(2);
    port.channels = header.number(4);
    if (is_output && header.number(1) == 1) {
      header.take(10);  // The shape with the dummies.
      for (uint64_t count = header.number(2); count > 0; --count) port.dummy_channels.push_back(header.number(2));
    }
    add(is_output, model, std::move(flow), converts_range);
  }

  void read_pack(const MxPack& root) {
    check_microcode(root["hw_dfp"].bytes());
    dfp_.chips = static_cast<uint8_t>(root["sim_meta"]["num_mpus"].number());
    for (const bool is_output : {false, true}) {
      const std::vector<MxPack> ports = root[is_output ? "outport_info" : "inport_info"].items(kLongestList);
      if (ports.size() != root[is_output ? "num_outports" : "num_inports"].number()) invalid("it miscounts its ports");
      for (const MxPack& port : ports) read_port_pack(port, is_output);
    }
  }

  static std::vector<MxPack> four_sizes(const MxPack& shape) {
    std::vector<MxPack> sizes = shape.items(4);
    if (sizes.size() != 4) invalid("a port's shape has {} sizes", sizes.size());
    return sizes;
  }

  void read_port_pack(const MxPack& entry, bool is_output) {
    Flow flow{static_cast<uint8_t>(entry["port"].number())};
    if (entry["active"].number() == 0) return;
    for (const char* key : {"port_set", "mpu_id"}) entry[key].number();
    const std::vector<MxPack> sizes = four_sizes(entry["mxa_shape"]);
    const auto size = [&](size_t axis) {
      return static_cast<int64_t>(std::min<uint64_t>(sizes[axis].number(), INT64_MAX));
    };
    const auto format = static_cast<uint8_t>(entry["packing_format"]["as_int"].number());
    flow.port = {size(0), size(1), size(2), size(3), static_cast<mxa::WireFormat>(format)};
    if (is_output && entry["hpoc"]["enabled"].number() != 0) {
      four_sizes(entry["hpoc"]["shape"]);
      for (const MxPack& dummy : entry["hpoc"]["channels"].items(kLongestList)) {
        flow.port.dummy_channels.push_back(static_cast<int64_t>(dummy.number()));
      }
    }
    const bool converts_range = !is_output && entry["range_convert"]["enabled"].number() != 0;
    add(is_output, entry["model_index"].number(), std::move(flow), converts_range);
  }

  VendorDfp& dfp_;
  std::set<std::pair<bool, uint8_t>> numbers_;
};

std::string describe_vendor_dfp(const std::string& path) {
  return fmt::format("{} is a DFP from MemryX's own compiler", path.empty() ? "the program" : quote(path));
}

}  // namespace

VendorDfp::VendorDfp(std::string path, std::vector<std::byte> bytes) : path(std::move(path)), bytes(std::move(bytes)) {
  with_context([&] { return describe_vendor_dfp(this->path); }, [&] { HeaderReader(*this).read(); });
}

std::string VendorDfp::needs() const {
  return describe_vendor_dfp(path) + ", which only an MX3 can run, through the driver libmemx.so";
}

}  // namespace mxflow::runtime
