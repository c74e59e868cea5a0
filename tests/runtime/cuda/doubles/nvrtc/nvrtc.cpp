// The double of NVRTC, which compiles CUDA source into a shared object with the host's compiler.
#include <fcntl.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "tests/runtime/cuda/doubles/handles.h"
#include "tests/runtime/cuda/doubles/image.h"

namespace cuda_double {
namespace {

namespace fs = std::filesystem;

constexpr int kMajor = 13;
constexpr int kArchitectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

struct Program {
  static constexpr const char *kName = "program", *kCount = "programs";
  std::string source;
  std::string log;
  std::string cubin;  // Empty unless it has been compiled.
  bool is_virtual = true;
};

using Programs = Handles<nvrtcProgram, Program>;

struct Options {
  int architecture = 75;
  bool is_virtual = true;
  std::vector<std::string> macros;
};

// Returns false for an option that NVRTC lacks, or that is not modelled.
bool add_option(const std::string& option, Options& options) {
  const size_t equals = option.find('=');
  const std::string name = option.substr(0, equals);
  const std::string value = equals == std::string::npos ? "" : option.substr(equals + 1);
  const auto is = [&](std::string_view long_name, std::string_view short_name) {
    return name == long_name || name == short_name;
  };
  if (is("--gpu-architecture", "-arch")) {
    options.is_virtual = value.starts_with("compute_");
    return std::ranges::any_of(kArchitectures, [&](int architecture) {
      options.architecture = architecture;
      return value == (options.is_virtual ? "compute_" : "sm_") + std::to_string(architecture);
    });
  }
  if (name == "--define-macro" || name.starts_with("-D")) {
    options.macros.push_back(name == "--define-macro" ? "-D" + value : option);
    return true;
  }
  if (is("--std", "-std")) return value == "c++11" || value == "c++14" || value == "c++17" || value == "c++20";
  if (is("--fmad", "-fmad") || is("--ftz", "-ftz") || is("--prec-div", "-prec-div") ||
      is("--prec-sqrt", "-prec-sqrt")) {
    return value == "true" || value == "false";
  }
  return is("--device-as-default-execution-space", "-default-device") || is("--generate-line-info", "-lineinfo") ||
         is("--disable-warnings", "-w") || is("--diag-suppress", "-diag-suppress") || is("--restrict", "-restrict") ||
         is("--minimal", "-minimal");
}

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

// Returns the file that the compiler makes of the source, and adds what it prints to the log.
std::optional<std::string> run_compiler(const std::string& source, std::vector<std::string> words, std::string& log) {
  std::string name = fs::temp_directory_path() / "nvrtc-double-XXXXXX";
  if (!mkdtemp(name.data())) breach("nvrtcCompileProgram", "cannot make " + name);
  const fs::path folder = name;
  std::ofstream(folder / "source.cpp") << source;
  words.insert(words.begin(), {HOST_COMPILER, "-std=c++20", "-w", folder / "source.cpp", "-o", folder / "result"});
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder / "log").c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) breach("nvrtcCompileProgram", "cannot run " + words[0]);
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  log += read_file(folder / "log");
  const auto made = status == 0 ? std::optional(read_file(folder / "result")) : std::nullopt;
  fs::remove_all(folder);
  return made;
}

// The position after the bracket that closes the one at `start`.
size_t skip_brackets(const std::string& text, size_t start, char open, char close) {
  int depth = 0;
  for (size_t i = start; i < text.size(); ++i) {
    depth += (text[i] == open) - (text[i] == close);
    if (depth == 0) return i + 1;
  }
  return text.size();
}

// Puts a description after each kernel of preprocessed source that has a C name.
std::string describe_kernels(std::string text) {
  for (size_t at = 0; (at = text.find("__global__", at)) != std::string::npos;) {
    const size_t start = text.find_last_of(";}", at) + 1;
    at = text.find_first_of("{;", at);
    if (at == std::string::npos || text[at] == ';') continue;
    std::string head = text.substr(start, at - start);
    std::string bounds;
    if (const size_t word = head.find("__launch_bounds__"); word != std::string::npos) {
      const size_t open = head.find('(', word);
      const size_t end = skip_brackets(head, open, '(', ')');
      bounds = ", " + head.substr(open + 1, end - open - 2);
      head.erase(word, end - word);
    }
    if (head.find("\"C\"") == std::string::npos) continue;
    std::string name;
    for (std::istringstream words(head.substr(0, head.find('(', head.find("__global__")))); words >> name;) {
    }
    std::ostringstream description;
    description << R"( extern "C" __attribute__((visibility("default"))) constexpr ::cuda_double::Kernel )"
                << "cuda_double_kernel_" << name << " = ::cuda_double::describe<" << name << ">(" << name << bounds
                << ");";
    text.insert(skip_brackets(text, at, '{', '}'), description.str());
  }
  return text;
}

bool compile(Program& program, const Options& options) {
  std::vector<std::string> flags = options.macros;
  flags.insert(flags.end(), {"-E", "-P", "-undef", "-nostdinc", "-D__CUDACC__", "-D__CUDACC_RTC__",
                             "-D__CUDA_ARCH__=" + std::to_string(options.architecture * 10)});
  const auto preprocessed = run_compiler(program.source, flags, program.log);
  if (!preprocessed) return false;
  // A misaligned access faults on a GPU. Without the start files, the module has no variables but the kernels'.
  const auto object =
      run_compiler(describe_kernels(*preprocessed),
                   {"-include", BUILTINS, "-O1", "-pipe", "-fPIC", "-fvisibility=hidden", "-fno-exceptions",
                    "-fno-threadsafe-statics", "-fno-strict-aliasing", "-fno-math-errno", "-fno-stack-protector",
                    "-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error", "-shared", "-nostdlib",
                    "-Wl,--no-undefined", "-lm", "-lc"},
                   program.log);
  if (!object) return false;
  const CubinHeader header = {.architecture = static_cast<uint32_t>(options.architecture),
                              .toolkit_version = kMajor * 1000,
                              .bytes = object->size(),
                              .hash = std::hash<std::string>()(*object)};
  program.cubin = std::string(reinterpret_cast<const char*>(&header), sizeof header) + *object;
  program.is_virtual = options.is_virtual;
  return true;
}

const Program& compiled(const char* call, nvrtcProgram handle) {
  const Program& program = *Programs::all().get(call, handle);
  if (program.cubin.empty()) breach(call, "the program has not been compiled");
  return program;
}

// Each of these returns all the bytes that its caller gets.
std::string log_of(const char* call, nvrtcProgram handle) { return Programs::all().get(call, handle)->log + '\0'; }

std::string cubin_of(const char* call, nvrtcProgram handle) {
  const Program& program = compiled(call, handle);
  return program.is_virtual ? "" : program.cubin;
}

std::string ptx_of(const char* call, nvrtcProgram handle) {
  std::string text(kPtxStart);
  for (const unsigned char byte : compiled(call, handle).cubin) {
    for (const int digit : {byte >> 4, byte & 15}) text += "0123456789abcdef"[digit];
  }
  return text + '\0';
}

using Part = std::string(const char*, nvrtcProgram);

nvrtcResult give_size(const char* call, nvrtcProgram handle, Part part, size_t* size) {
  if (const int status = enter(call)) return static_cast<nvrtcResult>(status);
  *size = part(call, handle).size();
  return NVRTC_SUCCESS;
}

nvrtcResult give_bytes(const char* call, nvrtcProgram handle, Part part, char* bytes) {
  if (const int status = enter(call)) return static_cast<nvrtcResult>(status);
  std::ranges::copy(part(call, handle), bytes);
  return NVRTC_SUCCESS;
}

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

nvrtcResult nvrtcVersion(int* major, int* minor) {
  if (const int status = enter(__func__)) return static_cast<nvrtcResult>(status);
  *major = kMajor;
  *minor = 0;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult status) {
  switch (status) {
    case NVRTC_SUCCESS:
      return "NVRTC_SUCCESS";
    case NVRTC_ERROR_OUT_OF_MEMORY:
      return "NVRTC_ERROR_OUT_OF_MEMORY";
    case NVRTC_ERROR_INVALID_OPTION:
      return "NVRTC_ERROR_INVALID_OPTION";
    case NVRTC_ERROR_COMPILATION:
      return "NVRTC_ERROR_COMPILATION";
    case NVRTC_ERROR_BUILTIN_OPERATION_FAILURE:
      return "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE";
    default:
      return "NVRTC_ERROR unknown";
  }
}

nvrtcResult nvrtcGetNumSupportedArchs(int* architectures) {
  if (const int status = enter(__func__)) return static_cast<nvrtcResult>(status);
  *architectures = std::size(kArchitectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  if (const int status = enter(__func__)) return static_cast<nvrtcResult>(status);
  std::ranges::copy(kArchitectures, architectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* source, const char*, int headers, const char* const*,
                               const char* const*) {
  if (const int status = enter(__func__)) return static_cast<nvrtcResult>(status);
  if (headers != 0) breach(__func__, "headers are not modelled");
  *handle = Programs::all().add(std::make_shared<Program>(Program{source}));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* handle) {
  if (const int status = enter(__func__)) return static_cast<nvrtcResult>(status);
  Programs::all().remove(__func__, *handle);
  *handle = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int option_count, const char* const* given) {
  if (const int status = enter(__func__)) return static_cast<nvrtcResult>(status);
  const auto program = Programs::all().get(__func__, handle);
  *program = {program->source};
  Options options;
  for (int i = 0; i < option_count; ++i) {
    if (!add_option(given[i], options)) breach(__func__, std::string(given[i]) + " is invalid or not modelled");
  }
  count("compilations");
  return compile(*program, options) ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t* size) {
  return give_size(__func__, handle, log_of, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char* log) { return give_bytes(__func__, handle, log_of, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* size) { return give_size(__func__, handle, cubin_of, size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* cubin) { return give_bytes(__func__, handle, cubin_of, cubin); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram handle, size_t* size) { return give_size(__func__, handle, ptx_of, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram handle, char* ptx) { return give_bytes(__func__, handle, ptx_of, ptx); }
