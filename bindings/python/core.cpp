// The runtime's public interface, as the private module mxflow._native.core. core.pyi has its types.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "bindings/python/cache.h"
#include "bindings/python/gpu_tensors.h"
#include "bindings/python/interpreter.h"
#include "bindings/python/layer_log.h"
#include "bindings/python/output_pool.h"
#include "dfp-format/base/overwriting.h"
#include "mxflow/report.h"
#include "mxflow/state.h"
#include "mxflow/version.h"
#include "runtime/api/contents.h"

namespace mxflow::python {
namespace {

using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

// NumPy has no bfloat16, so that travels as uint16.
nb::dlpack::dtype dtype_of(ElementType type) {
  return dlpack_type_of(type == ElementType::kBfloat16 ? ElementType::kUint16 : type);
}

// As in ONNX Runtime, what the model declares stands in for what the compiler could not tell.
std::optional<std::vector<Dimension>> with_declared_sizes(const Port& port) {
  if (!port.shape) return port.declared_shape.empty() ? std::nullopt : std::optional(port.declared_shape);
  std::vector<Dimension> shape = *port.shape;
  for (size_t axis = 0; shape.size() == port.declared_shape.size() && axis < shape.size(); ++axis) {
    if (!shape[axis].size) shape[axis].size = port.declared_shape[axis].size;
  }
  return shape;
}

nb::list describe(const std::vector<Port>& ports) {
  nb::list all;
  for (const Port& port : ports) {
    const std::optional<std::vector<Dimension>> dimensions = with_declared_sizes(port);
    nb::list shape;
    for (const Dimension& dimension : dimensions.value_or(std::vector<Dimension>())) {
      shape.append(dimension.size           ? nb::cast(*dimension.size)
                   : dimension.name.empty() ? nb::none()
                                            : text(dimension.name));
    }
    all.append(nb::make_tuple(text(port.name), text(name_of(port.type)), dimensions ? nb::object(shape) : nb::none()));
  }
  return all;
}

nb::object describe(const std::optional<Preprocessing>& pictures) {
  if (!pictures) return nb::none();
  return nb::make_tuple(pictures->mean, pictures->deviation, pictures->bgr,
                        pictures->fit ? std::optional(static_cast<int>(*pictures->fit)) : std::nullopt);
}

nb::dict describe(const ModelInfo& model) {
  const Metadata& metadata = model.metadata;
  nb::dict properties;
  for (const auto& [key, value] : metadata.properties) properties[text(key)] = text(value);
  nb::list axes;
  for (const SpatialAxis& axis : model.spatial_axes) {
    axes.append(nb::make_tuple(axis.input_axis, axis.stride, axis.field_of_view,
                               axis.field_of_view ? std::optional(axis.output_axis) : std::nullopt, axis.is_padded));
  }
  nb::dict all;
  all["spatial_axes"] = axes;
  all["preprocessing"] = describe(model.preprocessing);
  all["name"] = text(model.name);
  all["inputs"] = describe(model.inputs);
  all["outputs"] = describe(model.outputs);
  all["metadata"] =
      nb::make_tuple(text(metadata.producer), text(metadata.graph_name), text(metadata.domain),
                     text(metadata.description), text(metadata.graph_description), metadata.version, properties);
  return all;
}

struct PooledSession : Session {
  using Session::Session;
  std::shared_ptr<OutputPool> pool = std::make_shared<OutputPool>(model().outputs.size());
};

struct Loan {
  Tensor tensor;
  std::weak_ptr<OutputPool> pool;
  size_t port = 0;
};

// The array takes over the tensor's memory.
nb::object to_array(Loan loan) {
  auto owned = std::make_unique<Loan>(std::move(loan));
  const nb::capsule owner(owned.get(), [](void* held) noexcept {
    const std::unique_ptr<Loan> ended(static_cast<Loan*>(held));
    if (const auto pool = ended->pool.lock()) pool->give_back(ended->port, std::move(ended->tensor));
  });
  Tensor& kept = owned.release()->tensor;
  const std::vector<size_t> shape(kept.shape().begin(), kept.shape().end());
  return nb::ndarray<nb::numpy>(kept.bytes().data(), shape.size(), shape.data(), owner, nullptr, dtype_of(kept.type()))
      .cast();
}

// With a state, None leaves an input to it, and stands for an output that is carried. The outputs that are listed
// stay on the GPU, which has that number.
nb::list run(PooledSession& session, const nb::list& given, nb::handle poll, State* state,
             const std::vector<size_t>& on_gpu, int gpu_number) {
  const std::vector<Port>& ports = session.model().inputs;
  if (given.size() != ports.size()) throw nb::value_error("there must be one array for each port");
  std::vector<Input> arrays;
  std::vector<TensorView> inputs(ports.size());
  arrays.reserve(ports.size());
  GpuPorts gpu;
  for (size_t port = 0; port < ports.size(); ++port) {
    const nb::object value = given[port];
    if (state != nullptr && value.is_none()) continue;
    if (nb::isinstance<GpuInput>(value)) {
      gpu.inputs.resize(ports.size());
      gpu.inputs[port] = true;
      inputs[port] = nb::cast<const GpuInput&>(value).view();
      continue;
    }
    const Input& array = arrays.emplace_back(nb::cast<Input>(value, false));
    if (array.dtype() != dtype_of(ports[port].type)) throw nb::type_error("an array is not of its port's type");
    inputs[port] = {ports[port].type, {array.shape_ptr(), array.ndim()}, array.data()};
  }
  std::vector<Tensor> outputs = session.pool->take();
  if (!on_gpu.empty()) gpu.outputs.resize(outputs.size());
  for (const size_t port : on_gpu) {
    std::optional<GpuTensor>& output = gpu.outputs.at(port);
    output = session.pool->take_for_gpu(port);
  }
  {
    const WithoutGil released;
    const auto give_python_a_turn = [poll] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!poll.is_none()) poll();
    };
    session.run(inputs, outputs,
                {.poll = [&] { released.with_gil(give_python_a_turn); },
                 .state = state,
                 .gpu = gpu.inputs.empty() && on_gpu.empty() ? nullptr : &gpu});
  }
  session.pool->note(outputs);
  nb::list results;
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (std::optional<GpuTensor> remote = on_gpu.empty() ? std::nullopt : std::move(gpu.outputs[port])) {
      results.append(nb::cast(GpuOutput(std::move(*remote), gpu_number, session.pool, port)));
      continue;
    }
    const bool is_written = outputs[port].bytes().data() != nullptr;
    results.append(is_written ? to_array({std::move(outputs[port]), session.pool, port}) : nb::none());
  }
  return results;
}

void raise_error(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    constexpr std::array kClasses{"InvalidError", "UnsupportedError", "ResourceError", "DeviceError",
                                  "Error",        "CancelledError"};
    const nb::object type = nb::module_::import_("mxflow._errors").attr(kClasses[static_cast<size_t>(error.kind())]);
    PyErr_SetObject(type.ptr(), text(error.what()).ptr());
  }
}

void bind_program(nb::module_& module) {
  nb::class_<Program>(module, "Program")
      .def_static("load", [](const nb::bytes& path) { return Program::load(string_of(path)); })
      .def_static(
          "borrow",
          [](const nb::bytes& bytes) {
            const auto* first = static_cast<const std::byte*>(bytes.data());
            const size_t size = bytes.size();
            const WithoutGil released;
            return Program::borrow({first, size});
          },
          nb::keep_alive<0, 1>())
      .def("models",
           [](const Program& program) {
             nb::list models;
             for (const ModelInfo& model : program.models()) models.append(describe(model));
             return models;
           })
      .def("rounds_values", [](const Program& program) { return runtime::Contents::of(program).rounds_values(); })
      .def("estimate", [](const Program& program, size_t model) -> nb::object {
        const ProgramReport report = report_on(program);
        if (model >= report.models.size())
          throw Error(ErrorKind::kInvalid, "there is no model " + std::to_string(model));
        const std::optional<Estimate>& estimate = report.models[model].estimate;
        if (!estimate) return nb::none();
        return nb::make_tuple(estimate->chips, estimate->fps, estimate->latency_ms, text(estimate->bottleneck_name));
      });
}

nb::list describe_devices() {
  nb::list devices;
  for (const auto& [name, detail, problem] : list_devices())
    devices.append(nb::make_tuple(text(name), text(detail), text(problem)));
  return devices;
}

void check_may_overwrite(const nb::bytes& path, const nb::bytes& new_head, const std::vector<nb::bytes>& sources) {
  std::vector<std::string> paths;
  std::ranges::transform(sources, std::back_inserter(paths), string_of);
  dfp::check_may_overwrite(string_of(path), string_of(new_head), paths);
}

void bind_session(nb::module_& module) {
  const auto open = [](PooledSession* self, const Program& program, std::string device, size_t model, int threads,
                       int streams, int chips, bool half, bool tf32, bool winograd, uint64_t max_memory,
                       int64_t timeout_ms) {
    const WithoutGil released;
    new (self) PooledSession(program, {.device = std::move(device),
                                       .model = model,
                                       .threads = threads,
                                       .streams = streams,
                                       .winograd = winograd,
                                       .chips = chips,
                                       .half = half,
                                       .limits = {max_memory, timeout_ms},
                                       .tf32 = tf32});
  };
  nb::class_<PooledSession>(module, "Session")
      .def("__init__", open)
      .def("model", [](const PooledSession& session) { return describe(session.model()); })
      .def("carries_by_name",
           [](const PooledSession& session) {
             nb::list pairs;
             for (const auto& [output, input] : carries_by_name(session.model())) {
               pairs.append(nb::make_tuple(text(output), text(input)));
             }
             return pairs;
           })
      .def_prop_ro("device", &Session::device)
      .def_prop_ro("device_detail", &Session::device_detail)
      .def_prop_ro("device_note", &Session::device_note)
      .def("seed", &Session::seed)
      .def_prop_ro("threads", &Session::threads)
      .def_prop_ro("streams", &Session::streams)
      .def("run", run, nb::arg(), nb::arg().none(), nb::arg().none() = nb::none(), nb::arg() = std::vector<size_t>(),
           nb::arg() = 0);
  nb::class_<LayerLog>(module, "LayerLog").def(nb::init<PooledSession&>()).def("take", &LayerLog::take);
}

template <class OnGpu>
nb::class_<OnGpu> bind_gpu_tensor(nb::module_& module, const char* name) {
  const auto copy = [](const OnGpu& tensor) {
    const WithoutGil released;
    return Loan{download(tensor.gpu(), tensor.view())};
  };
  return nb::class_<OnGpu>(module, name)
      .def_prop_ro("gpu", &OnGpu::gpu)
      .def_prop_ro("element", [](const OnGpu& tensor) { return text(name_of(tensor.view().type)); })
      .def_prop_ro(
          "shape",
          [](const OnGpu& tensor) { return dfp::Ints(tensor.view().shape.begin(), tensor.view().shape.end()); })
      .def("download", [copy](const OnGpu& tensor) { return to_array(copy(tensor)); });
}

void bind_gpu(nb::module_& module) {
  const auto upload = [](GpuOutput* self, int gpu, const std::string& element, const dfp::Ints& shape,
                         const Input& contents) {
    const TensorView source{element_type_named(element), shape, contents.data()};
    if (byte_size(source.type, shape) != contents.nbytes()) throw nb::value_error("the bytes do not fit the shape");
    const WithoutGil released;
    new (self) GpuOutput(GpuTensor::upload(gpu, source), gpu);
  };
  bind_gpu_tensor<GpuInput>(module, "GpuInput").def(nb::init<nb::handle>(), nb::arg().none());
  bind_gpu_tensor<GpuOutput>(module, "GpuOutput")
      .def("__init__", upload)
      .def("exporter", &GpuOutput::exporter)
      .def("forbid_reuse", &GpuOutput::forbid_reuse);
}

void bind_state(nb::module_& module) {
  const auto make = [](State* self, const PooledSession& session,
                       const std::vector<std::pair<std::string, std::string>>& pairs) {
    std::vector<Carry> carries;
    carries.reserve(pairs.size());
    for (const auto& [output, input] : pairs) carries.push_back({output, input});
    carries.empty() ? new (self) State(session) : new (self) State(session, carries);
  };
  const auto read = [](const State& state, const std::string& input) {
    Loan loan;
    state.read(input, loan.tensor);
    return to_array(std::move(loan));
  };
  nb::class_<State>(module, "State")
      .def("__init__", make)
      .def("copy", &State::copy, nb::call_guard<WithoutGil>())
      .def("truncate", &State::truncate)
      .def("reset", &State::reset)
      .def("length", &State::length)
      .def("read", read);
}

}  // namespace
}  // namespace mxflow::python

NB_MODULE(core, module) {  // NOLINT(performance-unnecessary-value-param)
  // A daemon thread may rightly hold a session when Python ends.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(mxflow::python::raise_error);
  module.attr("version") = mxflow::python::text(mxflow::version());
  nanobind::list devices;
  for (const std::string& name : mxflow::device_names()) devices.append(name);
  module.attr("devices") = devices;
  module.def("list_devices", mxflow::python::describe_devices);
  module.def("check_may_overwrite", mxflow::python::check_may_overwrite);
  module.def("find_program", mxflow::python::find_program);
  mxflow::python::bind_program(module);
  mxflow::python::bind_session(module);
  mxflow::python::bind_state(module);
  mxflow::python::bind_gpu(module);
}
