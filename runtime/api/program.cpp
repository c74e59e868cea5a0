// Loading programs.
#include <filesystem>

#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"
#include "dfp-format/base/limits.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/packed.h"
#include "dfp-format/dfp/reader.h"
#include "runtime/api/contents.h"
#include "runtime/api/report.h"
#include "runtime/engine/plan/ports.h"

namespace mxflow {
namespace {

std::shared_ptr<const runtime::Contents> hold(dfp::Program program) {
  auto contents = std::make_shared<runtime::Contents>();
  contents->program = std::move(program);
  for (size_t model = 0; model < contents->program.model_count(); ++model) {
    contents->infos.push_back(runtime::describe_ports(contents->program.model(model)));
  }
  return contents;
}

std::shared_ptr<const runtime::Contents> hold(runtime::VendorDfp vendor) {
  auto contents = std::make_shared<runtime::Contents>();
  contents->vendor = std::move(vendor);
  return contents;
}

std::shared_ptr<const runtime::Contents> read_file(const std::string& path) {
  if (!dfp::is_vendor_dfp(dfp::InputFile(path).head(dfp::kFileHeadSize))) return hold(dfp::read_file(path));
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::absolute(path, error);
  if (error) invalid("cannot find {}: {}", quote(path), error.message());
  return hold(runtime::VendorDfp{whole.stem().string(), whole.string()});
}

bool is_from_vendor(std::span<const std::byte> bytes) {
  return dfp::is_vendor_dfp({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::shared_ptr<const runtime::Contents> read_bytes(std::vector<std::byte> bytes) {
  if (is_from_vendor(bytes)) return hold(runtime::VendorDfp{.name = "model", .bytes = std::move(bytes)});
  return hold(dfp::read_bytes(std::move(bytes)));
}

}  // namespace

bool runtime::Contents::rounds_values() const {
  const auto is_narrow = [](const ir::Value* value) {
    return value->type().element != ElementType::kBool && dfp::size_of(value->type().element) <= 2;
  };
  bool rounds = false;
  if (program.models.empty()) return rounds;
  ir::walk(program.models[0].body(), [&](const ir::Node& node) {
    using enum dfp::UnaryFunction;
    const auto* unary = node.as<dfp::Unary>();
    rounds = rounds || std::ranges::any_of(node.outputs(), is_narrow) || node.as<dfp::PackedMatMul>() ||
             (unary != nullptr && (unary->function == kSnap || unary->function == kRoundToHalf));
  });
  return rounds;
}

void runtime::Contents::require_model(size_t model) const {
  if (vendor || model < infos.size()) return;
  invalid("there is no model {}: the program holds {}, numbered from 0", model, infos.size());
}

Program::Program(std::shared_ptr<const runtime::Contents> contents) : contents_(std::move(contents)) {}

Program Program::load(const std::string& path) {
  return Program(dfp::reporting_memory([&] { return read_file(path); }));
}

Program Program::from_bytes(std::vector<std::byte> bytes) {
  return Program(dfp::reporting_memory([&] { return read_bytes(std::move(bytes)); }));
}

Program Program::borrow(std::span<const std::byte> bytes) {
  return Program(dfp::reporting_memory([&] {
    return is_from_vendor(bytes) ? read_bytes({bytes.begin(), bytes.end()}) : hold(dfp::read_borrowed(bytes));
  }));
}

const std::vector<ModelInfo>& Program::models() const& { return contents_->infos; }

bool Program::is_vendor_dfp() const { return contents_->vendor.has_value(); }

ProgramReport report_on(const Program& program) {
  const runtime::Contents& contents = runtime::Contents::of(program);
  if (contents.vendor) unsupported("{}; mxflow cannot look into it", contents.vendor->needs());
  return runtime::make_report(contents.program);
}

}  // namespace mxflow
