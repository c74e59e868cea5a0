// Classifies a picture, prints the best labels, and writes a copy that shows the first.
//
// Usage: label_picture MODEL.dfp CONFIG.json PICTURE LABELLED.png
// docs/getting-started.md says where the first two come from. stb reads the picture, and ignores its EXIF orientation.
#include <mxflow/runtime.h>
#include <stb_easy_font.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

namespace {

constexpr int kChannels = 3;

struct Picture {
  explicit Picture(const std::string& path) {
    pixels.reset(stbi_load(path.c_str(), &width, &height, nullptr, kChannels));
    if (!pixels) throw std::runtime_error(path + ": " + stbi_failure_reason());
  }
  uint8_t* at(int64_t x, int64_t y) const { return pixels.get() + (y * width + x) * kChannels; }

  int width = 0;
  int height = 0;
  std::unique_ptr<uint8_t, decltype(&stbi_image_free)> pixels{nullptr, stbi_image_free};
};

// The picture's central square, as [1, 3, size, size]. The DFP knows the size, and how pixels are scaled.
mxflow::Tensor input_from(const Picture& picture, const mxflow::ModelInfo& model) {
  const auto& shape = model.inputs.at(0).shape;
  const int size = shape ? static_cast<int>(shape->at(2).size.value_or(0)) : 0;
  if (size == 0 || !model.preprocessing) throw std::runtime_error("compile with --input-shape, --mean and --std");
  const std::vector<double>& mean = model.preprocessing->mean;
  const std::vector<double>& deviation = model.preprocessing->deviation;

  const int side = std::min(picture.width, picture.height);
  const size_t area = static_cast<size_t>(size) * size;
  std::vector<uint8_t> small(area * kChannels);
  stbir_resize_uint8(picture.at((picture.width - side) / 2, (picture.height - side) / 2), side, side,
                     picture.width * kChannels, small.data(), size, size, 0, kChannels);

  mxflow::Tensor input(mxflow::ElementType::kFloat32, std::array<int64_t, 4>{1, kChannels, size, size});
  for (size_t index = 0; index < small.size(); ++index) {
    const size_t channel = index % kChannels;
    const double value = (small[index] - mean.at(channel % mean.size())) / deviation.at(channel % deviation.size());
    input.elements<float>()[channel * area + index / kChannels] = static_cast<float>(value);
  }
  return input;
}

// Such as "93% tabby", for the three best scores.
std::vector<std::string> best_labels(std::span<const float> scores, const nlohmann::json& labels) {
  std::vector<size_t> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  classes.resize(std::min<size_t>(classes.size(), 3));
  double total = 0;
  for (const float score : scores) total += std::exp(score - scores[classes[0]]);
  std::vector<std::string> lines;
  for (const size_t index : classes) {
    const auto percent = std::lround(100 * std::exp(scores[index] - scores[classes[0]]) / total);
    lines.push_back(std::to_string(percent) + "% " + labels.at(std::to_string(index)).get<std::string>());
  }
  return lines;
}

// White on a black band. The font gives its strokes as rectangles, and has only ASCII.
void draw(Picture& picture, std::string text) {
  const int zoom = 1 + picture.width / 250;
  const auto fill = [&](int left, int top, int right, int bottom, uint8_t level) {
    for (int y = top * zoom; y < std::min(bottom * zoom, picture.height); ++y) {
      for (int x = left * zoom; x < std::min(right * zoom, picture.width); ++x) {
        std::fill_n(picture.at(x, y), kChannels, level);
      }
    }
  };
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  std::vector<std::array<float, 16>> strokes(text.size() * 16);  // Four corners: x, y, z and a colour.
  strokes.resize(stb_easy_font_print(2, 2, text.data(), nullptr, strokes.data(),
                                     static_cast<int>(strokes.size() * sizeof strokes[0])));
  fill(0, 0, picture.width, 13, 0);
  for (const auto& stroke : strokes) {
    const auto corner = [&](size_t index) { return static_cast<int>(stroke[index]); };
    fill(corner(0), corner(1), corner(8), corner(9), UINT8_MAX);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 5) throw std::runtime_error("usage: label_picture MODEL.dfp CONFIG.json PICTURE LABELLED.png");
    const nlohmann::json config = nlohmann::json::parse(std::ifstream(argv[2]));
    Picture picture(argv[3]);

    mxflow::Session session(mxflow::Program::load(argv[1]));
    const mxflow::Tensor input = input_from(picture, session.model());
    std::vector<mxflow::Tensor> outputs;
    session.run({{input.view()}}, outputs);

    const std::vector<std::string> lines = best_labels(outputs.at(0).elements<float>(), config.at("id2label"));
    for (const std::string& line : lines) std::cout << line << '\n';
    draw(picture, lines.at(0));
    if (stbi_write_png(argv[4], picture.width, picture.height, kChannels, picture.pixels.get(), 0) == 0) {
      throw std::runtime_error(std::string("cannot write ") + argv[4]);
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
