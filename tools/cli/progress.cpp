// A progress bar on standard error.
#include "tools/cli/progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "dfp-format/platform/process.h"
#include "tools/cli/console.h"

namespace mxflow::tools {
namespace {

using namespace std::chrono_literals;

std::string format_duration(double seconds) {
  const auto whole = static_cast<int64_t>(std::min(seconds + 0.5, 1e15));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

int terminal_columns() {
  const int columns = platform::terminal_columns();
  return columns > 0 ? columns : 80;
}

}  // namespace

std::string progress_line(std::string_view label, int64_t done, int64_t total, double seconds, int columns) {
  const double share = static_cast<double>(done) / static_cast<double>(total);
  std::string figures = fmt::format("{:3}%  {}/{}", static_cast<int>(100 * share), done, total);
  if (done > 0) {
    figures += fmt::format("  {:.1f} FPS  {} left", static_cast<double>(done) / seconds,
                           format_duration(seconds / share - seconds));
  }
  // The width depends on the terminal alone, so that the bar holds still as the figures change.
  const int width = std::min(columns - 60, 40);
  std::string bar;
  if (width >= 10) bar = fmt::format("[{:<{}}] ", std::string(static_cast<size_t>(share * width), '='), width);
  return fmt::format("{} {}{}", label, bar, figures).substr(0, columns - 1);
}

ProgressBar::ProgressBar(std::string label, int64_t total) : label_(std::move(label)), total_(total) {
  if (total_ > 0 && is_terminal(stderr)) painter_ = std::thread([this] { draw_until_finished(); });
}

ProgressBar::~ProgressBar() {
  if (!painter_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    finished_ = true;
  }
  wake_.notify_one();
  painter_.join();
}

void ProgressBar::draw_until_finished() {
  const auto start = std::chrono::steady_clock::now();
  const auto finished = [this] { return finished_; };
  std::unique_lock lock(mutex_);
  if (wake_.wait_for(lock, 500ms, finished)) return;
  do {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const std::string line = progress_line(label_, done_, total_, elapsed.count(), terminal_columns());
    std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
  } while (!wake_.wait_for(lock, 100ms, finished));
  std::fputs("\r\x1b[K", stderr);
}

}  // namespace mxflow::tools
