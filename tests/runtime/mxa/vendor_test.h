// The fixture of the tests that run a vendor's DFP on the mock driver.
#pragma once

#include <filesystem>
#include <fstream>

#include "dfp-format/platform/libraries.h"
#include "tests/runtime/mxa/vendor_files.h"
#include "tests/support/networks.h"
#include "tests/support/system/system.h"

namespace mxflow::test {

class Vendor : public ::testing::Test {
 protected:
  using Calls = std::vector<std::string>;

  Vendor() {
    reinterpret_cast<void (*)()>(platform::find_symbol(platform::load_library(library_), "mock_driver_reset"))();
    inputs_.push_back(
        dfp::tensor_from_ints(ElementType::kUint8, {1, 2, 2, 3}, dfp::Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 128, 255}));
    inputs_.push_back(floats({1, 1, 2, 4}, {1, 2, 3, 4, -5, 6, 7, 0.5}));
    outputs_.push_back(floats({1, 2, 2, 3}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 128, 255}));
    outputs_.push_back(floats({1, 1, 2, 3}, {1, 3, 4, -5, 7, 0.5}));
  }

  // Those since this was last called that begin with `start`.
  Calls calls(const std::string& start = "") const {
    Calls all;
    std::ifstream file(folder_.path("log"));
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with(start)) all.push_back(line);
    }
    file.close();
    std::filesystem::remove(folder_.path("log"));
    return all;
  }

  Program load(const std::string& contents) const { return Program::load(folder_.write("other.dfp", contents)); }

  TemporaryFolder folder_;
  std::string library_ = (program_folder() / platform::library_file("mock_driver")).string();
  ScopedVariable driver_{"MXFLOW_DRIVER", library_};
  ScopedVariable manager_{"MXFLOW_MXA_MANAGER", folder_.path("socket")};
  ScopedVariable power_{"MXFLOW_POWER_CONF", folder_.path("power.conf")};
  ScopedVariable log_{"MOCK_DRIVER_LOG", folder_.path("log")};
  Program program_ = Program::load(folder_.write("vendor.dfp", VendorFile().version6()));
  Tensors inputs_;  // These two are of model 0.
  Tensors outputs_;
};

}  // namespace mxflow::test
