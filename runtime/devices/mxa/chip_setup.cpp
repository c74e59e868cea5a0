// Setting a module's chips up.
#include "runtime/devices/mxa/chip_setup.h"

#include <charconv>
#include <filesystem>
#include <optional>
#include <sstream>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "dfp-format/platform/process.h"

namespace mxflow::runtime {
namespace {

constexpr const char* kPowerFile = "/etc/memryx/power.conf";

// From the last line that is KEY=NUMBER. The bounds are those of the values that the SDK offers.
std::optional<uint16_t> power_setting(const std::string& path, const std::string& key, int least, int most) {
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return std::nullopt;
  std::optional<uint16_t> setting;
  std::istringstream lines(dfp::InputFile(path).read_all());
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key + '=')) continue;
    const std::string text = line.substr(key.size() + 1, line.find_first_of(" \t\r#") - key.size() - 1);
    int number = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, number).ptr != end || number < least || number > most) {
      invalid("{}: {} must be from {} to {}, not {}", quote(path), key, least, most, quote(text));
    }
    setting = number;
  }
  return setting;
}

}  // namespace

void set_up_chips(const Driver& driver, uint8_t group, int chips, uint8_t chain_code) {
  const auto chain = [&] { driver.check("memx_config_mpu_group", driver.config_mpu_group(group, chain_code)); };
  if (driver.get_feature == nullptr || driver.set_feature == nullptr) return chain();
  const std::string named = platform::trusted_variable("MXFLOW_POWER_CONF");
  const std::string path = named.empty() ? kPowerFile : named;
  const std::optional<uint16_t> megahertz = power_setting(path, chips >= 4 ? "FREQ4C" : "FREQ2C", 200, 1000);
  const std::optional<uint16_t> millivolts = power_setting(path, chips >= 4 ? "VOLT4C" : "VOLT2C", 670, 850);

  // Older firmware has no such trigger, so the SDK goes on after a refusal too.
  uint64_t link = 0;
  const bool is_pcie = driver.get_feature(group, 0, mxa::kGetInterface, &link) == 0 && (link & 0xFF) == mxa::kPcie;
  for (int chip = 0; is_pcie && chip < chips; ++chip) {
    driver.set_feature(group, chip, mxa::kSetInputTrigger, mxa::kHostTriggers);
  }
  chain();
  for (int chip = 0; megahertz && chip < chips; ++chip) {
    driver.check("memx_set_feature", driver.set_feature(group, chip, mxa::kSetFrequency, *megahertz));
  }
  if (millivolts) driver.check("memx_set_feature", driver.set_feature(group, 0, mxa::kSetVoltage, *millivolts));
}

}  // namespace mxflow::runtime
