// Declaring and parsing a tool's command line. It keeps CLI11, which is slow to compile, in one source file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mxflow::tools {

// Every tool gets --help and --version. What the declarations refer to must live until `parse` returns.
class CommandLine {
 public:
  // Takes an option's value. It may throw UsageError.
  using Handler = std::function<void(const std::string&)>;

  CommandLine(const std::string& name, const std::string& description, const std::string& examples);
  ~CommandLine();

  // A required argument without a flag, and a list of one or more.
  void operand(const std::string& name, const std::string& help, std::string& value);
  void operands(const std::string& name, const std::string& help, std::vector<std::string>& values);

  // `names` is such as "-o,--output".
  void flag(const std::string& names, const std::string& help, bool& value);
  // A flag that, like --help, needs no other argument, and is all that the tool then does.
  void action(const std::string& names, const std::string& help, std::function<void()> act);
  // It has one value, so two that differ are an error.
  void option(const std::string& names, const std::string& value_name, const std::string& help, Handler handler);
  // An option that may be repeated. The handler gets each value in turn.
  void list(const std::string& names, const std::string& value_name, const std::string& help, Handler handler);
  // An option whose value must not be empty.
  void text(const std::string& names, const std::string& value_name, const std::string& help, std::string& value);
  void integer(const std::string& names, const std::string& value_name, const std::string& help, int64_t& value,
               int64_t least, int64_t most);

  // For options that depend on each other: `settle` runs once all have their values. It may throw UsageError.
  void after_parsing(std::function<void()> settle);

  // For a name such as "--chips". Absent if it is not declared.
  std::optional<bool> takes_value(const std::string& name) const;

  // Returns false if it printed the help or the version or ran an action, and the tool is done. Throws UsageError.
  bool parse(int argc, const char* const* argv);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mxflow::tools
