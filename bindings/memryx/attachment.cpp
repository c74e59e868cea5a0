// Deciding what an attached model does.
#include "bindings/memryx/attachment.h"

#include <algorithm>
#include <fstream>
#include <numeric>

#include "bindings/memryx/wire.h"
#include "mxflow/compiler.h"

namespace mxflow::memryx {
namespace {

using Ports = std::vector<Port>;
using Links = std::vector<size_t>;

// An open size fits any.
bool are_alike(const Port& port, const Port& other) {
  const auto fit = [](const Dimension& a, const Dimension& b) { return !a.size || !b.size || a.size == b.size; };
  return port.type == other.type && (!port.shape || !other.shape || std::ranges::equal(*port.shape, *other.shape, fit));
}

std::optional<Links> link_by_name(const Ports& wanted, const Ports& offered) {
  Links links;
  for (const Port& port : wanted) {
    const auto found = std::ranges::find(offered, port.name, &Port::name);
    if (found == offered.end() || !are_alike(port, *found)) return std::nullopt;
    links.push_back(found - offered.begin());
  }
  return links;
}

bool is_misplaced(const Ports& ports, const Ports& others) {
  for (size_t index = 0; index < ports.size(); ++index) {
    const auto found = std::ranges::find(others, ports[index].name, &Port::name);
    if (found != others.end() && found != others.begin() + index) return true;
  }
  return false;
}

std::string spell(const Ports& ports) {
  std::string text;
  for (const Port& port : ports) text += (text.empty() ? "'" : ", '") + port.name + "' " + describe_type(port);
  return text;
}

// Whether MemryX's compiler would have cropped a file of that name from what the DFP holds.
bool is_cropped_name(std::string stem, const std::string& end, const ModelInfo& host, const std::string& file_stem) {
  const auto cropped = host.metadata.properties.find("mxflow.cropped");
  if (cropped != host.metadata.properties.end() && cropped->second.find(end) != std::string::npos) return false;
  const auto fits = [&] { return stem == host.name + '_' + end || stem == file_stem + '_' + end; };
  if (fits()) return true;
  const size_t digits_end = stem.find_first_not_of("0123456789", 6);
  if (!stem.starts_with("model_") || digits_end == 6 || digits_end == std::string::npos) return false;
  stem.erase(0, digits_end + 1);
  return fits();
}

// The files that mxflow writes are ONNX, whatever their suffix.
Session open_attached(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const bool is_ours = bytes.substr(0, 32).find("mxflow.") != std::string::npos;
  const ModelSource source =
      is_ours ? ModelSource(ModelBytes{path.stem(), std::as_bytes(std::span(bytes))}) : path.string();
  return Session(Program::from_bytes(compile_sources({source}, {.target = Target::kCpu}).bytes()), {.device = "cpu"});
}

}  // namespace

Attachment::Attachment(const std::filesystem::path& path, End end, const ModelInfo& host,
                       const std::string& file_stem) {
  const bool is_pre = end == End::kPre;
  const Ports& ports = is_pre ? host.inputs : host.outputs;
  Links in_order(ports.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  links = in_order;
  if (!exists(path) && is_cropped_name(path.stem(), is_pre ? "pre" : "post", host, file_stem)) return;

  Session attached = open_attached(path);
  const ModelInfo& model = attached.model();
  const Ports& inner = is_pre ? model.outputs : model.inputs;
  const std::string label = "'" + path.string() + "'";
  const std::string mismatch =
      label + " does not fit '" + host.name + "': it has " + spell(inner) + ", and the DFP has " + spell(ports);
  const bool fits_in_order = std::ranges::equal(inner, ports, are_alike);
  if (model.metadata.producer == "mxflow.placeholder") {
    if (link_by_name(inner, ports) != in_order) refuse(mismatch, "; it is a placeholder from another compilation");
  } else if (const std::optional<Links> named = link_by_name(inner, ports)) {
    links = *named;
    session = std::move(attached);
  } else if (const std::optional<Links> held = link_by_name(is_pre ? model.inputs : model.outputs, ports)) {
    if (fits_in_order) {
      refuse(label, " may be a part of '", host.name, "' that the DFP holds already; if so, do not attach it, and ",
             "otherwise name its ", is_pre ? "outputs " : "inputs ", spell(ports));
    }
    links = *held;
  } else if (fits_in_order && !is_misplaced(inner, ports)) {
    session = std::move(attached);
  } else {
    refuse(mismatch);
  }
  std::ranges::copy_if(in_order, std::back_inserter(others),
                       [&](size_t port) { return !std::ranges::count(links, port); });
}

}  // namespace mxflow::memryx
