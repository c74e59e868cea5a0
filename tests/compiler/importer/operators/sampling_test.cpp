// Importing the operators that sample images and choose among boxes.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

const std::string kImage = "[1,1,3,3] 1 2 3 4 5 6 7 8 9";

TEST(ImportSampling, GridSample) {
  const Texts inputs{"[1,2,2,2] 1 2 3 4 10 20 30 40", "[1,1,2,2] 1 -1 -0.25 0.5"};
  check({
      {16, "GridSample", "mode=bilinear", inputs, {"[1,2,1,2] 0.5 3.25 5 32.5"}},
      {20, "GridSample", "padding_mode=border", inputs, {"[1,2,1,2] 2 3.25 20 32.5"}},
      {20, "GridSample", "align_corners=1", inputs, {"[1,2,1,2] 2 2.875 20 28.75"}},
      {22, "GridSample", "mode=nearest padding_mode=reflection", inputs, {"[1,2,1,2] 2 3 20 30"}},
      {20, "GridSample", "mode=cubic", {"[1,1,4] 32 0 0 0", "[1,2,1] -0.5 0"}, {"[1,1,2] 19 -3"}},
      {20, "GridSample", "", {"uint8[1,1,2,1,1] 1 4", "float16[1,1,1,1,3] 0 0 0"}, {"uint8[1,1,1,1,1] 2"}},
  });
  expect_refusal({20, "GridSample", "", {kImage, "[1,1,2] 0 0"}, {"y"}}, "the grid must have the input's rank of 4");
  expect_refusal({20, "GridSample", "padding_mode=wrap", inputs, {"y"}}, "must be one of zeros, border, reflection");
}

TEST(ImportSampling, AffineGrid) {
  const std::string theta = "[1,2,3] 2 0 10 1 4 0";
  check({
      {20, "AffineGrid", "", {theta, "int64[4] 1 7 2 2"}, {"[1,2,2,2] 9 -2.5 11 -1.5 9 1.5 11 2.5"}},
      {20, "AffineGrid", "align_corners=1", {theta, "int64[4] 1 7 1 3"}, {"[1,1,3,2] 8 -1 10 0 12 1"}},
      {20,
       "AffineGrid",
       "",
       {"float16[1,3,4] 1 0 0 1 0 1 0 2 0 0 2 3", "int64[5] 1 1 2 1 1"},
       {"float16[1,2,1,1,3] 1 2 2 1 2 4"}},
      {20, "AffineGrid", "", {theta, "int64[4] 1 1 2 0"}, {"[1,2,0,2]"}},
  });
  expect_refusal({20, "AffineGrid", "", {theta, "int64[2] 2 2"}, {"y"}}, "size must be a list of 4 or 5");
  const Case other_batch{20, "AffineGrid", "", {theta, "int64[4] 2 1 2 2"}, {"y"}};
  EXPECT_THROW(build(other_batch, Form::kOpenSizes).run_optimised(other_batch.inputs), Error);
}

TEST(ImportSampling, RoiAlign) {
  const Texts inputs{kImage, "[1,4] 0 0 2 2", "int64[1] 0"};
  check({
      {10, "RoiAlign", "output_width=2", inputs, {"[1,1,1,2] 4.5 5.5"}},
      {16, "RoiAlign", "output_height=2 sampling_ratio=-1", inputs, {"[1,1,2,1] 1.5 4.5"}},
      {16, "RoiAlign", "coordinate_transformation_mode=output_half_pixel spatial_scale=0.5", inputs, {"[1,1,1,1] 3"}},
      {22, "RoiAlign", "mode=max sampling_ratio=2", inputs, {"[1,1,1,1] 5"}},
      {16, "RoiAlign", "", {kImage, "[0,4]", "int64[0]"}, {"[0,1,1,1]"}},
  });
}

TEST(ImportSampling, MaxRoiPool) {
  check({
      {6, "MaxRoiPool", "pooled_shape=[1,2] spatial_scale=0.5", {kImage, "[1,5] 0 0 0 4 2"}, {"[1,1,1,2] 5 6"}},
      {22, "MaxRoiPool", "pooled_shape=[1,1]", {"[2,1,1,1] 7 8", "[2,5] 1 0 0 0 0 0 0 0 0 0"}, {"[2,1,1,1] 8 7"}},
  });
  expect_refusal({13, "MaxRoiPool", "pooled_shape=[1,1]", {kImage, "[1,4] 0 0 1 1"}, {"y"}}, "must be rows of 5");
}

TEST(ImportSampling, NonMaxSuppression) {
  const std::string boxes = "[1,3,4] 0 0 2 2 0 0 2 1 5 5 6 6";
  const std::string scores = "[1,2,3] 3 2 1 1 2 3";
  const std::string op = "NonMaxSuppression";
  check({
      {10, op, "", {boxes, scores, "int64[1] 9", "[1] 0.4"}, {"int64[4,3] 0 0 0 0 0 2 0 1 2 0 1 1"}},
      {11, op, "", {boxes, scores, "int64[] 1"}, {"int64[2,3] 0 0 0 0 1 2"}},
      {11, op, "", {boxes, scores, "int64[] 9223372036854775807", "", "[] 1.5"}, {"int64[3,3] 0 0 0 0 1 2 0 1 1"}},
      {11, op, "", {boxes, scores}, {"int64[0,3]"}},
      {11, op, "", {"[1,0,4]", "[1,2,0]", "int64[] 5"}, {"int64[0,3]"}},
      {11, op, "", {"[2,1,4] 0 0 1 1 0 0 1 1", "[2,1,1] 1 1", "int64[] 5"}, {"int64[2,3] 0 0 0 1 0 0"}},
      {11,
       op,
       "center_point_box=1",
       {"[1,3,4] 9 9 2 2 10 9 2 2 6 6 1 1", "[1,1,3] 3 2 1", "int64[] 9", "[] 0.3"},
       {"int64[2,3] 0 0 0 0 0 2"}},
  });
}

}  // namespace
}  // namespace mxflow::test
