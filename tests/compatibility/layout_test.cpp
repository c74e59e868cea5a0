// The numbers and layouts that programs in C were compiled with, on a 64-bit system.
#include <gtest/gtest.h>

#include <vector>

#include "mxflow/mxflow.h"

namespace {

using Offsets = std::vector<size_t>;
using Numbers = std::vector<int>;

TEST(Compatibility, CStructsKeepTheirMembersInPlace) {
  using View = mxflow_view;
  EXPECT_EQ((Offsets{offsetof(View, rank), offsetof(View, shape), offsetof(View, data), sizeof(View)}),
            (Offsets{8, 16, 24, 32}));
  using Port = mxflow_port;
  EXPECT_EQ((Offsets{offsetof(Port, name), offsetof(Port, type), offsetof(Port, rank), offsetof(Port, shape),
                     offsetof(Port, dimension_names)}),
            (Offsets{8, 16, 20, 24, 32}));
  using Session = mxflow_session_options;
  EXPECT_EQ((Offsets{offsetof(Session, device), offsetof(Session, model), offsetof(Session, threads),
                     offsetof(Session, streams), offsetof(Session, no_winograd), offsetof(Session, device_timeout_ms),
                     offsetof(Session, chips), offsetof(Session, half), offsetof(Session, max_memory),
                     offsetof(Session, timeout_ms), offsetof(Session, tf32)}),
            (Offsets{8, 16, 24, 28, 32, 36, 40, 44, 48, 56, 64}));
  EXPECT_EQ((Offsets{offsetof(mxflow_run_options, canceller), offsetof(mxflow_run_options, state),
                     offsetof(mxflow_run_options, gpu)}),
            (Offsets{8, 16, 24}));
  EXPECT_EQ((Offsets{offsetof(mxflow_carry, input), sizeof(mxflow_carry)}), (Offsets{8, 16}));
  using Connection = mxflow_connection_options;
  EXPECT_EQ((Offsets{offsetof(Connection, on_input), offsetof(Connection, on_output), offsetof(Connection, context),
                     offsetof(Connection, depth)}),
            (Offsets{8, 16, 24, 32}));
}

// When one grows, its size from this list goes into kFirstSize in runtime/c-api/boundary.h.
TEST(Compatibility, CStructsHaveTheirFirstSizes) {
  EXPECT_EQ((Offsets{sizeof(mxflow_port), offsetof(mxflow_session_options, tf32), offsetof(mxflow_run_options, state),
                     sizeof(mxflow_connection_options)}),
            (Offsets{40, 64, 16, 40}));
}

TEST(Compatibility, CEnumeratorsKeepTheirNumbers) {
  EXPECT_EQ((Numbers{MXFLOW_OK, MXFLOW_INVALID, MXFLOW_UNSUPPORTED, MXFLOW_RESOURCE, MXFLOW_DEVICE, MXFLOW_INTERNAL,
                     MXFLOW_CANCELLED, MXFLOW_CALLBACK}),
            (Numbers{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ((Numbers{MXFLOW_CONTINUE, MXFLOW_FAIL, MXFLOW_END}), (Numbers{0, -1, -2}));
}

}  // namespace
