// Sharing the modules with the clients of the vendor's service.
#include "tests/runtime/mxa/mock/manager.h"

#include "tests/runtime/mxa/vendor_test.h"

namespace mxflow::test {
namespace {

TEST_F(Vendor, HoldsItsModuleAtTheManagerToo) {
  mock::Manager manager(folder_.path("socket"));
  {
    const Session session(program_);
    EXPECT_NE(manager.owners[0], 0);
    EXPECT_EQ(manager.owners[1], 0);
  }
  EXPECT_EQ(manager.owners[0], 0);
}

TEST_F(Vendor, LeavesAModuleAloneThatTheManagersClientsUse) {
  mock::Manager manager(folder_.path("socket"));
  manager.owners[0] = 99;
  EXPECT_TRUE(fails_with("busy with a client of mxa_manager", [&] { Session(program_, {.device = "mxa:0"}); }));
  EXPECT_EQ(calls(), Calls{"operation_get_device_count"});
  EXPECT_TRUE(near(run(program_, inputs_, {.device_timeout_ms = 5000}), outputs_, 0));
  EXPECT_EQ(calls("trylock"), Calls{"trylock 1"});
}

TEST_F(Vendor, GoesOnWithoutAManagerOnlyIfItHasEnded) {
  {
    mock::Manager manager(folder_.path("socket"));
    manager.is_mute = true;
    EXPECT_TRUE(fails_with("mxa_manager did not answer", [&] { Session(program_, {.device_timeout_ms = 20}); }));
  }
  EXPECT_TRUE(near(run(program_, inputs_, {.device_timeout_ms = 1000}), outputs_, 0));
}

}  // namespace
}  // namespace mxflow::test
