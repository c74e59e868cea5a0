// The compiler, as the private module mxflow._native.compiler. compiler.pyi has its types.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "bindings/python/cache.h"
#include "compiler/importer/importer.h"
#include "dfp-format/base/limits.h"
#include "dfp-format/platform/build_identity.h"
#include "dfp-format/platform/memory.h"
#include "tools/cli/console.h"
#include "tools/mxcc/job.h"

namespace mxflow::python {
namespace {

struct Job {
  std::vector<std::string> flags;
  std::vector<ModelSource> models;
  std::map<std::string, int> layer_bits;
  bool may_keep = false;  // For one model, of which the flags and the files decide the program.
  std::stop_source stop;
};

struct Done {
  Compilation compilation;
  std::string summary;
  std::vector<std::string> notes;
  std::optional<cache::KeptProgram> kept;
};

// The weights that were compiled lie freed in the heap of a thread that has ended, where glibc would keep them.
struct ReturningMemory {
  ReturningMemory() = default;
  ReturningMemory(const ReturningMemory&) = delete;
  ReturningMemory& operator=(const ReturningMemory&) = delete;
  ~ReturningMemory() { platform::trim_heap(); }
};

cache::ProgramEntry entry_for(const Job& job) {
  const auto* model = std::get_if<ModelBytes>(job.models.data());
  if (model != nullptr) return {platform::own_build_identity(), job.flags, model->name, model->bytes};
  return {platform::own_build_identity(), job.flags, std::get<std::string>(job.models[0]), std::nullopt};
}

Done work(const Job& job) {
  tools::NoteCollector collector;
  std::vector<const char*> arguments{"mxcc"};
  for (const std::string& flag : job.flags) arguments.push_back(flag.c_str());
  arguments.push_back("model");  // The command line needs one.
  std::optional<tools::CompilerFlags> flags =
      tools::parse_compiler_flags(static_cast<int>(arguments.size()), arguments.data());
  if (!flags) invalid("there is nothing to compile");
  flags->compile.weight_bits.layers = job.layer_bits;
  flags->compile.stop = job.stop.get_token();
  std::optional<cache::ProgramEntry> entry;
  if (job.may_keep) {
    entry = entry_for(job);
    flags->compile.on_external_data = [&](const std::string& location) { entry->add_data(location); };
  }
  Compilation compilation = tools::compile_as_asked(*flags, job.models);
  const ProgramReport report = compilation.report();
  tools::note_outcome(*flags, compilation, report);
  std::string summary = tools::describe_outcome(*flags, compilation, report);
  std::optional<cache::KeptProgram> kept;
  if (entry) kept = entry->keep([&](const auto& sink) { compilation.write_to(sink); }, collector.notes);
  return {std::move(compilation), std::move(summary), std::move(collector.notes), std::move(kept)};
}

// On a thread of its own, so that this one can give Python's signal handlers a turn. What they raise stops it.
Done work_interruptibly(Job& job, const WithoutGil& released) {
  std::future<Done> done = std::async(std::launch::async, work, std::cref(job));
  try {
    while (done.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      released.with_gil([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
    }
  } catch (const nb::python_error&) {
    job.stop.request_stop();
    throw;
  }
  return done.get();
}

ModelSource model_of(const Source& source) {
  const auto& [name, contents] = source;
  if (contents.is_none()) return string_of(name);
  const auto bytes = nb::cast<nb::bytes>(contents);
  return ModelBytes{string_of(name), {static_cast<const std::byte*>(bytes.data()), bytes.size()}};
}

nb::tuple read_declarations(const Source& source) {
  const importer::InputDeclarations found = importer::read_declarations(model_of(source));
  nb::list defaults;
  for (const auto& [name, element, shape] : found.defaults)
    defaults.append(nb::make_tuple(text(name), text(element), shape));
  nb::list denotations;
  for (const auto& [input, axis, meaning] : found.denotations)
    denotations.append(nb::make_tuple(text(input), axis, text(meaning)));
  return nb::make_tuple(defaults, denotations);
}

nb::tuple compile_models(const std::vector<nb::bytes>& flags, const std::vector<Source>& sources,
                         const std::vector<std::pair<nb::bytes, int>>& layer_bits, bool may_keep) {
  Job job{.may_keep = may_keep};
  for (const nb::bytes& flag : flags) job.flags.push_back(string_of(flag));
  std::ranges::transform(sources, std::back_inserter(job.models), model_of);
  for (const auto& [name, bits] : layer_bits) job.layer_bits[string_of(name)] = bits;

  const ReturningMemory afterwards;
  nb::object program;
  Done done = dfp::reporting_memory([&] {
    const WithoutGil released;
    Done compiled = work_interruptibly(job, released);
    if (compiled.kept) return compiled;
    compiled.compilation.write_into([&](size_t size) {
      released.with_gil([&] {
        program = nb::steal(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
        if (!program.is_valid()) throw nb::python_error();
      });
      return std::span(reinterpret_cast<std::byte*>(PyBytes_AS_STRING(program.ptr())), size);
    });
    return compiled;
  });
  const nb::tuple compiled =
      done.kept ? hand_over(std::move(*done.kept)) : describe_compiled(program, done.compilation.sources(), done.notes);
  return nb::make_tuple(compiled, text(done.summary));
}

void raise_compile_error(const std::exception_ptr& exception, void* /*payload*/) {
  const auto raise = [](ErrorKind kind, const char* message) {
    const nb::object type = nb::module_::import_("mxflow._errors").attr("compile_error")(static_cast<int>(kind));
    PyErr_SetObject(type.ptr(), text(message).ptr());
  };
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    raise(error.kind(), error.what());
  } catch (const tools::UsageError& error) {
    raise(ErrorKind::kInvalid, error.what());
  } catch (const std::system_error& error) {
    raise(ErrorKind::kResource,
          ("the system refused the compiler a thread or the like: " + error.code().message()).c_str());
  }
}

}  // namespace
}  // namespace mxflow::python

NB_MODULE(compiler, module) {  // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(mxflow::python::raise_compile_error);
  module.def("compile", mxflow::python::compile_models);
  module.def("read_declarations", mxflow::python::read_declarations);
}
