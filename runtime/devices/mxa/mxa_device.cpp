// The accelerator as a device: each stream runs the host's graph, whose `offload` nodes exchange frames with it.
#include "runtime/devices/mxa/mxa_device.h"

#include <algorithm>

#include "dfp-format/accelerator/image.h"
#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/dfp/container.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/host_executable.h"
#include "runtime/devices/mxa/lease.h"
#include "runtime/devices/mxa/vendor_graph.h"

namespace mxflow::runtime {
namespace {

void check_ports(const std::vector<mxa::WirePort>& ports, const std::vector<const dfp::Fact*>& facts) {
  const auto agree = [](const mxa::WirePort& port, const dfp::Fact* fact) {
    return port.elements() == fact->type.element_count();
  };
  if (!std::equal(ports.begin(), ports.end(), facts.begin(), facts.end(), agree)) {
    fail(ErrorKind::kDevice, "the driver reports other ports than the program has");
  }
}

Kernel make_offload(const Call& call, Context& context, int timeout_ms) {
  check_ports(context.inputs(), call.inputs);
  check_ports(context.outputs(), call.outputs);
  const auto run = [&context, timeout_ms](const Buffers& buffers) {
    std::byte* next = buffers.scratch;
    for (size_t port = 0; port < context.inputs().size(); next += context.inputs()[port++].bytes()) {
      context.inputs()[port].encode(buffers.input<float>(port), next);
    }
    context.exchange(buffers.scratch, timeout_ms);
    for (size_t port = 0; port < context.outputs().size(); next += context.outputs()[port++].bytes()) {
      context.outputs()[port].decode(next, buffers.output<float>(port));
    }
  };
  return {run, context.frame_bytes(), "accelerator"};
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
    return make_offload(calls[0], lease_->context(offload->partition), timeout_ms_);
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
  Accelerator(std::string name, std::shared_ptr<const Lease> lease, ir::Graph host, SessionOptions options)
      : name_(std::move(name)), lease_(std::move(lease)), host_(std::move(host)), options_(std::move(options)) {}

  std::string name() const override { return name_; }
  std::string detail() const override {
    return fmt::format("{} chip{}", lease_->chips(), lease_->chips() > 1 ? "s" : "");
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
  std::shared_ptr<const Lease> lease_;
  ir::Graph host_;
  SessionOptions options_;
};

}  // namespace

std::unique_ptr<Device> open_vendor_dfp(std::string name, const std::string& driver_path, const VendorDfp& vendor,
                                        const SessionOptions& options) {
  const Driver& driver =
      with_context([&] { return vendor.needs(); }, [&]() -> const Driver& { return Driver::load(driver_path); });
  const Download download{vendor.bytes, vendor.path, options.chips,
                          vendor.path.empty() ? std::to_string(dfp::checksum(vendor.bytes)) : vendor.path};
  auto lease = std::make_shared<const Lease>(driver, download, std::span(&options.model, 1), options);
  ir::Graph host = vendor_graph(vendor.name, options.model, lease->context(options.model));
  return std::make_unique<Accelerator>(std::move(name), std::move(lease), std::move(host), options);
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
  const Download download{image, "", mapping->chips, std::to_string(dfp::checksum(image))};
  return std::make_unique<Accelerator>(
      std::move(name), std::make_shared<const Lease>(driver, download, graphs, options), *host.graph, options);
}

}  // namespace mxflow::runtime
