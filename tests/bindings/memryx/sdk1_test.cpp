// The same classes, as programs for SDK 1 use them.
#define MXFLOW_MEMRYX_SDK1
#include "memx/accl/MxAccl.h"
#include "memx/accl/MxAcclMT.h"
#include "tests/bindings/memryx/models.h"

namespace mxflow::test {
namespace {

TEST_P(Sdk, TakesChannelsLastInSdk1UnlessACallSaysOtherwise) {
  const std::string dfp = dfp_of({swapper()});
  Floats given{1, 2, 3, 4, 5, 6};
  Floats last(6);
  Floats first(6);
  bool is_sent = false;
  MX::Runtime::MxAccl accl;
  EXPECT_EQ(accl.get_num_models(), 0);
  accl.connect_dfp(dfp);
  const auto on_input = [&](const vector<const MX::Types::FeatureMap<float>*>& inputs, int /*stream*/) {
    inputs[0]->set_data(given.data());
    return !std::exchange(is_sent, true);
  };
  const auto on_output = [&](const vector<const MX::Types::FeatureMap<float>*>& outputs, int /*stream*/) {
    outputs[0]->get_data(last.data(), false);
    outputs[0]->get_data(first.data(), true);
    return true;
  };
  accl.connect_stream(on_input, on_output, 10);
  accl.start();
  accl.wait();
  EXPECT_EQ(last, (Floats{4, 1, 8, 3, 12, 5}));
  EXPECT_EQ(first, (Floats{4, 8, 12, 1, 3, 5}));

  MX::Runtime::MxAcclMT manual;
  manual.connect_dfp(dfp);
  EXPECT_TRUE(manual.send_input({given.data()}, 0, 0, 0, true));
  EXPECT_TRUE(manual.receive_output({last.data()}, 0, 0, 0, false));
  EXPECT_EQ(last, (Floats{8, 1, 10, 2, 12, 3}));
}

}  // namespace
}  // namespace mxflow::test
