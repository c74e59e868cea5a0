// The accelerator as a device: each stream runs the host's graph, whose `offload` nodes exchange frames with it.
#include "runtime/devices/mxa/mxa_device.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "dfp-format/accelerator/image.h"
#include "dfp-format/base/fail.h"
#include "dfp-format/core/ops/accelerator.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/host_executable.h"
#include "runtime/devices/mxa/lease.h"
#include "runtime/devices/mxa/vendor_graph.h"

namespace mxflow::runtime {
namespace {

// None, if the device's name has no colon.
std::vector<int> named_modules(const std::string& device, const Driver& driver) {
  const size_t colon = device.find(':');
  if (colon == std::string::npos) return {};
  if (device == "mxa:all") return driver.list_modules();
  std::vector<int> numbers;
  const char* end = device.data() + device.size();
  for (const char* next = &device[colon]; next != end;) {
    int number = -1;
    next = std::from_chars(next + 1, end, number).ptr;
    if (number < 0 || (next != end && *next != ',') || std::ranges::count(numbers, number) > 0) {
      invalid("{} does not name each of its modules once and by number, as {}:0,1 does", quote(device),
              device.substr(0, colon));
    }
    numbers.push_back(number);
  }
  return numbers;
}

void check_ports(const std::vector<Flow>& flows, const std::vector<const dfp::Fact*>& facts) {
  const auto agree = [](const Flow& flow, const dfp::Fact* fact) {
    return flow.port.elements() == fact->type.element_count();
  };
  if (!std::equal(flows.begin(), flows.end(), facts.begin(), facts.end(), agree)) {
    fail(ErrorKind::kDevice, "the driver reports other ports than the program has");
  }
}

Kernel make_offload(const Call& call, const Lease& lease, size_t graph, int timeout_ms) {
  const Flows& flows = lease.flows(graph);
  check_ports(flows.inputs, call.inputs);
  check_ports(flows.outputs, call.outputs);
  const auto run = [&lease, &flows, graph, timeout_ms](const Buffers& buffers) {
    std::byte* next = buffers.scratch;
    for (size_t index = 0; index < flows.inputs.size(); next += flows.inputs[index++].port.bytes()) {
      flows.inputs[index].port.encode(buffers.input<float>(index), next);
    }
    lease.exchange(graph, buffers.scratch, timeout_ms);
    for (size_t index = 0; index < flows.outputs.size(); next += flows.outputs[index++].port.bytes()) {
      flows.outputs[index].port.decode(next, buffers.output<float>(index));
    }
  };
  return {run, flows.frame_bytes(), "accelerator"};
}

// The host's kernels, and one more for `offload`.
class OffloadingKernels final : public KernelLibrary {
 public:
  OffloadingKernels(std::shared_ptr<const Lease> lease, const SessionOptions& options)
      : host_(cpu::make_library(cpu::chosen_isa(), options.winograd)),
        lease_(std::move(lease)),
        timeout_ms_(options.device_timeout_ms) {}

  const Packed* create(const ir::Node& node) override { return host_->create(node); }
  std::optional<Kernel> reshape(std::span<const Call> calls, int threads) const override {
    const auto* offload = calls[0].op->as<dfp::Offload>();
    if (offload == nullptr || calls.size() > 1) return host_->reshape(calls, threads);
    return make_offload(calls[0], *lease_, offload->partition, timeout_ms_);
  }
  Kernel reshape_plainly(const Call& call) const override { return host_->reshape_plainly(call); }
  bool may_pipeline(const Stage& stage) const override { return host_->may_pipeline(stage); }
  std::optional<Pipeline> reshape_pipeline(std::span<const Stage> stages, int threads) const override {
    return host_->reshape_pipeline(stages, threads);
  }

 private:
  std::unique_ptr<KernelLibrary> host_;
  std::shared_ptr<const Lease> lease_;
  int timeout_ms_;
};

class Accelerator final : public Device {
 public:
  Accelerator(std::string name, const Driver& driver, const Download& download, std::span<const size_t> graphs,
              ir::Graph host, SessionOptions options)
      : name_(std::move(name)),
        modules_(named_modules(options.device, driver)),
        chips_(download.chips),
        lease_(std::make_shared<const Lease>(driver, download, modules_, graphs, options)),
        host_(std::move(host)),
        options_(std::move(options)) {}

  std::string name() const override {
    return modules_.empty() ? name_ : fmt::format("{}:{}", name_, fmt::join(modules_, ","));
  }
  std::string detail() const override {
    const std::string chips = fmt::format("{} chip{}", chips_, chips_ > 1 ? "s" : "");
    return modules_.size() > 1 ? fmt::format("{} modules of {}", modules_.size(), chips) : chips;
  }
  const ir::Graph& choose(const dfp::Program& /*program*/, size_t /*model*/) const override { return host_; }
  // The sessions share the chips through their leases, and a new one must not inherit a failed context.
  std::string sharing_key() const override { return ""; }
  // A stream mostly waits for the accelerator, so all may have a frame in flight, however few the threads.
  std::unique_ptr<Executable> prepare(const ir::Graph& model) const override {
    return make_host_executable(model, std::make_unique<OffloadingKernels>(lease_, options_), Turns::kAllAtOnce);
  }

 private:
  std::string name_;
  std::vector<int> modules_;
  int chips_;
  std::shared_ptr<const Lease> lease_;
  ir::Graph host_;
  SessionOptions options_;
};

}  // namespace

std::unique_ptr<Device> open_vendor_dfp(std::string name, const std::string& driver_path, const VendorDfp& vendor,
                                        const SessionOptions& options) {
  const Driver& driver =
      with_context([&] { return vendor.needs(); }, [&]() -> const Driver& { return Driver::load(driver_path); });
  if (options.chips != 0 && options.chips != vendor.chips) {
    invalid("the program was compiled for {} chip{}, not {}", vendor.chips, vendor.chips > 1 ? "s" : "", options.chips);
  }
  return std::make_unique<Accelerator>(std::move(name), driver, Download{vendor.bytes, vendor.chips, vendor.models},
                                       std::span(&options.model, 1), vendor_graph(vendor, options.model), options);
}

std::unique_ptr<Device> open_accelerator(std::string name, const std::string& driver_path, const dfp::Program& program,
                                         const SessionOptions& options) {
  const std::optional<dfp::Mapping>& mapping = program.mapping;
  if (!mapping) unsupported("the program was compiled for the CPU alone; compile it again without --target cpu");
  const dfp::Host& host = mapping->hosts[options.model];
  if (!host.graph) unsupported("the model is not mapped onto the accelerator: {}", printable(host.reasons[0]));
  if (options.chips != 0 && options.chips != mapping->chips) {
    invalid("the program was compiled for {} chip{}; only mxcc --chips changes that", mapping->chips,
            mapping->chips > 1 ? "s" : "");
  }
  const Driver& driver = Driver::load(driver_path);
  if (!driver.accepts_images()) {
    fail(ErrorKind::kDevice,
         "the driver {} does not accept mxflow's programs; MemryX's chips run only what its own compiler makes",
         quote(driver.path()));
  }
  std::vector<size_t> graphs;
  for (size_t index = 0; index < mapping->partitions.size(); ++index) {
    if (mapping->partitions[index].model == options.model) graphs.push_back(index);
  }
  const std::vector<std::byte> image = mxa::write_image(*mapping);
  return std::make_unique<Accelerator>(std::move(name), driver, Download{image, mapping->chips}, graphs, *host.graph,
                                       options);
}

}  // namespace mxflow::runtime
