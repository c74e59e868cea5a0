// Compiling a partition, or finding it in the cache. ONNX Runtime has rewritten the model, so no file tells what it is.
#include "bindings/provider/compilation.h"

#include "dfp-format/base/fail.h"
#include "dfp-format/cache/cache.h"
#include "dfp-format/platform/build_identity.h"

namespace mxflow::provider {
namespace {

constexpr std::string_view kPartitionNote = "partition";

void declare_input(const SourceValue& value, const std::optional<dfp::Dims>& dims, onnx::ValueInfoProto& port) {
  port.set_name(value.name);
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(value.data_type);
  if (!dims) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const dfp::Dim dim : *dims) {
    onnx::TensorShapeProto::Dimension& size = *shape.add_dim();
    if (dim.is_number()) size.set_dim_value(dim.number());
  }
}

// The model has each tensor's size, so their bytes need nothing between them.
std::string key_of(const cache::Cache& cache, const std::string& model, const CompileOptions& options) {
  cache::Digester weights = cache.digester();
  for (const auto& [location, bytes] : options.external_data) weights.add(bytes);
  return cache::join({platform::own_build_identity(), cache.digester().add(model).digest(), weights.digest(),
                      fmt::format("{} {}", static_cast<int>(options.precision), options.narrow_arithmetic)});
}

// The blob's name may be gone by now.
Program load_blob(const cache::Descriptor& file) { return Program::load(platform::path_to(file.get())); }

Program compile_through_cache(const std::string& model, uint64_t weight_bytes, const CompileOptions& options) {
  const auto compile = [&] { return compile_bytes({{"partition", std::as_bytes(std::span(model))}}, options); };
  const uint64_t size = model.size() + weight_bytes;
  const bool may_keep = size >= cache::kLeastBlobBytes && !platform::own_build_identity().empty();
  const std::unique_ptr<cache::Cache> cache = may_keep ? cache::Cache::open_for_blobs(size) : nullptr;
  if (!cache) return Program::from_bytes(compile().bytes());

  const std::string key = key_of(*cache, model, options);
  if (const std::optional<std::string> digest = cache->read_note(kPartitionNote, key)) {
    if (const cache::Descriptor file = cache->open_blob(*digest)) return load_blob(file);
  }
  const Compilation compilation = compile();
  cache::BlobWriter writer(*cache);
  compilation.write_to([&](std::span<const std::byte> bytes) { writer.append(bytes); });
  const cache::Digest digest = writer.commit();
  const cache::Descriptor file = cache->open_blob(digest);
  if (!file) return Program::from_bytes(compilation.bytes());
  cache->write_note(kPartitionNote, key, digest);
  return load_blob(file);
}

}  // namespace

Program compile_partition(const SourceGraph& graph, const Survey& survey, const Partition& partition, Frozen frozen,
                          const Options& options) {
  Excerpt excerpt = graph.excerpt(partition.nodes, frozen);
  onnx::GraphProto& proto = *excerpt.model.mutable_graph();
  for (const size_t input : partition.inputs) {
    const SourceValue& value = graph.values()[input];
    if (!value.is_frozen(frozen)) declare_input(value, survey.shapes[input], *proto.add_input());
  }
  for (const size_t output : partition.outputs) proto.add_output()->set_name(graph.values()[output].name);
  return compile_through_cache(excerpt.model.SerializeAsString(), excerpt.weight_bytes(),
                               {.precision = options.precision,
                                .target = Target::kCpu,
                                .narrow_arithmetic = options.narrow_arithmetic,
                                .external_data = excerpt.weights});
}

}  // namespace mxflow::provider
