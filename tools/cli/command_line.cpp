// Declaring and parsing a tool's command line, with CLI11.
#include "tools/cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "dfp-format/base/fail.h"
#include "mxflow/version.h"
#include "tools/cli/console.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

// In reverse, as CLI11 takes them. "--flag=" is split in two, or CLI11 would take the next word for its value.
std::vector<std::string> words_of(int argc, const char* const* argv) {
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index) {
    std::string word = argv[index];
    // A script that was saved on Windows leaves one after a line's last argument.
    if (index == argc - 1 && word.ends_with('\r')) word.pop_back();
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      word.pop_back();
      words.emplace_back();
    }
    words.push_back(std::move(word));
  }
  return words;
}

}  // namespace

struct CommandLine::State {
  CLI::App app;
  std::vector<std::function<void()>> settlers;
};

CommandLine::CommandLine(const std::string& name, const std::string& description, const std::string& examples)
    : state_(std::make_unique<State>()) {
  CLI::App& app = state_->app;
  app.name(name)->description(description)->footer("Examples:\n" + examples);
  app.allow_windows_style_options(false);  // A path may begin with a slash there too.
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", fmt::format("{} {}", name, version()), "Print the version");
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("Positionals", "Arguments");
}

CommandLine::~CommandLine() = default;

void CommandLine::operand(const std::string& name, const std::string& help, std::string& value) {
  state_->app.add_option(name, value, help)->required()->option_text(" ");
}

void CommandLine::operands(const std::string& name, const std::string& help, std::vector<std::string>& values) {
  state_->app.add_option(name, values, help)->required()->option_text("...");
}

void CommandLine::flag(const std::string& names, const std::string& help, bool& value) {
  state_->app.add_flag(names, value, help);
}

void CommandLine::action(const std::string& names, const std::string& help, std::function<void()> act) {
  state_->app.add_flag_callback(
      names,
      [act = std::move(act)] {
        act();
        throw CLI::Success();
      },
      help);
}

void CommandLine::option(const std::string& names, const std::string& value_name, const std::string& help,
                         Handler handler) {
  list(names, value_name, help,
       [handler = std::move(handler), first = std::optional<std::string>()](const std::string& value) mutable {
         if (!first) return handler(first.emplace(value));
         if (value == *first) return;
         throw UsageError(fmt::format("it takes one value, and is given both {} and {}", quote(*first), quote(value)));
       });
}

void CommandLine::list(const std::string& names, const std::string& value_name, const std::string& help,
                       Handler handler) {
  CLI::callback_t callback = [names, handler = std::move(handler)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) handler(value);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", names.substr(names.rfind(',') + 1), error.what()));
    }
    return true;
  };
  state_->app.add_option(names, std::move(callback), help)->take_all()->type_name(value_name)->option_text(value_name);
}

void CommandLine::text(const std::string& names, const std::string& value_name, const std::string& help,
                       std::string& value) {
  option(names, value_name, help, [&value](const std::string& word) {
    if (word.empty()) throw UsageError("the value is empty");
    if (word[0] == '-') throw UsageError(fmt::format("a value is missing before {}", quote(word)));
    value = word;
  });
}

void CommandLine::integer(const std::string& names, const std::string& value_name, const std::string& help,
                          int64_t& value, int64_t least, int64_t most) {
  option(names, value_name, help, [&value, least, most](const std::string& word) {
    const std::optional<int64_t> number = parse_integer(word);
    if (!number || *number < least || *number > most) {
      throw UsageError(fmt::format("{} is not a whole number from {} to {}", quote(word), least, most));
    }
    value = *number;
  });
}

void CommandLine::after_parsing(std::function<void()> settle) { state_->settlers.push_back(std::move(settle)); }

std::optional<bool> CommandLine::takes_value(const std::string& name) const {
  const CLI::Option* option = state_->app.get_option_no_throw(name);
  if (option == nullptr || option == state_->app.get_help_ptr() || option == state_->app.get_version_ptr()) return {};
  return option->get_expected_min() > 0;
}

bool CommandLine::parse(int argc, const char* const* argv) {
  try {
    state_->app.parse(words_of(argc, argv));
    for (const std::function<void()>& settle : state_->settlers) settle();
    return true;
  } catch (const CLI::CallForHelp&) {
    print(state_->app.help());
  } catch (const CLI::CallForVersion& request) {
    print(fmt::format("{}\n", request.what()));
  } catch (const CLI::Success&) {
    return false;
  } catch (const CLI::ExtrasError&) {
    throw UsageError("unexpected " + quote(join(state_->app.remaining(), " ")));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return false;
}

}  // namespace mxflow::tools
