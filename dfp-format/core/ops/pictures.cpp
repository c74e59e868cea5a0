// Rules of the operators on a picture's file.
#include "dfp-format/core/ops/pictures.h"

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/operand_checks.h"

namespace mxflow::dfp {
namespace {

void require_picture_file(const Operands& operands) {
  operands.require_element(0, ElementType::kUint8, "the picture's file");
  require_shape(operands.type(0), Dims(1), "the picture's file");
}

}  // namespace

Types MeasurePicture::infer(const Operands& operands) const {
  require_picture_file(operands);
  return {{ElementType::kInt64, Dims{2}}};
}

Types DecodePicture::infer(const Operands& operands) const {
  require_picture_file(operands);
  Dims sizes = operands.dims(1, "the sizes").value_or(Dims(2));
  if (sizes.size() != 2) invalid("needs a height and a width, not {} sizes", sizes.size());
  sizes.emplace_back(3);
  return {{ElementType::kUint8, sizes}};
}

std::vector<OpInfo> picture_ops() { return {describe<MeasurePicture>(), describe<DecodePicture>()}; }

}  // namespace mxflow::dfp
