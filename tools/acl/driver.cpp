// Runs one function of the Arm Compute Library. The job comes as text on standard input: see record.py.
#include <functional>
#include <iostream>
#include <map>
#include <memory>

#include "arm_compute/core/Helpers.h"
#include "arm_compute/function_info/MatMulInfo.h"
#include "arm_compute/runtime/NEON/NEFunctions.h"
#include "arm_compute/runtime/NEON/NEScheduler.h"
#include "arm_compute/runtime/Tensor.h"

using namespace arm_compute;

namespace {

std::vector<std::unique_ptr<Tensor>> tensors;
std::vector<std::vector<unsigned char>> contents;  // Empty for a result.
std::vector<Tensor *> t;                           // The job's tensors: inputs, then results. Null if left out.
std::vector<float> p;                              // The job's parameters.
std::shared_ptr<IFunction> function;

const std::map<std::string, DataType> types = {
    {"float32", DataType::F32},         {"uint8", DataType::U8},       {"int8", DataType::S8},
    {"int16", DataType::S16},           {"uint16", DataType::U16},     {"int32", DataType::S32},
    {"uint32", DataType::U32},          {"quint8", DataType::QASYMM8}, {"qint8", DataType::QASYMM8_SIGNED},
    {"symmetric8", DataType::QSYMM8},   {"qint16", DataType::QSYMM16}, {"quint16", DataType::QASYMM16},
    {"per_channel", DataType::QSYMM8_PER_CHANNEL}};
const std::map<std::string, DataLayout> layouts = {
    {"NHWC", DataLayout::NHWC}, {"NCHW", DataLayout::NCHW}, {"NDHWC", DataLayout::NDHWC}};

template <typename Item> Item read() {
  Item item;
  std::cin >> item;
  return item;
}

template <typename Item> std::vector<Item> read_list() {
  std::vector<Item> items(read<size_t>());
  for (auto &item : items) std::cin >> item;
  return items;
}

void read_tensor(DataLayout layout) {
  const auto type = read<std::string>();
  if (type == "none") return t.push_back(nullptr);
  const auto channels = read<size_t>();
  TensorShape shape;
  size_t axis = 0;
  for (auto length : read_list<size_t>()) shape.set(axis++, length);
  TensorInfo info(shape, channels, types.at(type));
  const auto scales = read_list<float>();
  const auto zero_point = read<int>();
  if (!scales.empty())
    info.set_quantization_info(scales.size() > 1 ? QuantizationInfo(scales) : QuantizationInfo(scales[0], zero_point));
  tensors.push_back(std::make_unique<Tensor>());
  tensors.back()->allocator()->init(info.set_data_layout(layout));
  const auto bytes = read_list<int>();
  contents.emplace_back(bytes.begin(), bytes.end());
  t.push_back(tensors.back().get());
}

// Visits the bytes of a tensor in order, past any padding that the function has asked for.
void for_each_byte(Tensor &tensor, const std::function<void(unsigned char &)> &visit) {
  const auto &shape = tensor.info()->tensor_shape();
  for (size_t index = 0; index < shape.total_size(); ++index)
    for (size_t byte = 0; byte < tensor.info()->element_size(); ++byte)
      visit(tensor.ptr_to_element(index2coords(shape, index))[byte]);
}

template <typename Function, typename... Arguments> void make(Arguments &&...arguments) {
  auto made = std::make_shared<Function>();
  made->configure(std::forward<Arguments>(arguments)...);
  function = made;
}

template <typename Kind> Kind as(size_t at) { return static_cast<Kind>(static_cast<int>(p[at])); }
unsigned u(size_t at) { return as<unsigned>(at); }
ActivationLayerInfo activation(size_t at) {
  return p[at] < 0 ? ActivationLayerInfo() : ActivationLayerInfo(as<ActivationFunction>(at), p[at + 1], p[at + 2]);
}
// Strides and padding come as (height, width) and (top, bottom, left, right).
PadStrideInfo window(size_t at) {
  return PadStrideInfo(u(at + 1), u(at), u(at + 4), u(at + 5), u(at + 2), u(at + 3), DimensionRoundingType::FLOOR);
}
ROIPoolingLayerInfo regions() { return ROIPoolingLayerInfo(u(1), u(0), p[2], u(3)); }

// Inputs: x; (input, recurrent, bias, peephole, norm) for each of four gates; projection and its bias; hidden; cell.
void configure_lstm() {
  LSTMParams<ITensor> parameters;
  if (t[1]) parameters.set_cifg_params(t[1], t[2], t[4], t[3]);
  if (t[9]) parameters.set_peephole_params(t[9], t[19]);
  if (t[10]) parameters.set_layer_normalization_params(t[5], t[10], t[15], t[20]);
  if (t[21]) parameters.set_projection_params(t[21], t[22]);
  if (t[0]->info()->data_type() == DataType::F32)
    return make<NELSTMLayer>(t[0], t[6], t[11], t[16], t[7], t[12], t[17], t[8], t[13], t[18], t[23], t[24], t[28],
                             t[26], t[27], t[25], parameters, activation(0), p[3], p[4]);
  if (t[0]->info()->data_type() == DataType::QASYMM8)
    return make<NELSTMLayerQuantized>(t[0], t[1], t[6], t[11], t[16], t[2], t[7], t[12], t[17], t[3], t[8], t[13],
                                      t[18], t[24], t[23], t[26], t[25]);
  const auto hidden = t[23]->info()->quantization_info().uniform();
  parameters.set_matmul_scale_params(p[0], p[1], p[2], p[3]).set_hidden_state_params(hidden.offset, hidden.scale);
  make<NEQLSTMLayer>(t[0], t[6], t[11], t[16], t[7], t[12], t[17], t[8], t[13], t[18], t[24], t[23], t[27], t[26],
                     t[25], parameters);
}

void configure_matmul() {
  for (int operand : {0, 1}) t[operand]->info()->set_are_values_constant(false);
  make<NEMatMul>(t[0], t[1], t[2], MatMulInfo().adj_lhs(p[0]).adj_rhs(p[1]), CpuMatMulSettings());
}

void configure_mean() {
  Coordinates axes;
  for (size_t at = 0; at < p.size(); ++at) axes.set(at, as<int>(at));
  make<NEReduceMean>(t[0], axes, true, t[1]);
}

template <typename Function> void unary() { make<Function>(t[0], t[1]); }
template <typename Function> void binary() { make<Function>(t[0], t[1], t[2]); }
DataLayout layout() { return t[0]->info()->data_layout(); }

// clang-format off
const std::map<std::string, std::function<void()>> functions = {
  {"abs", unary<NEAbsLayer>}, {"exp", unary<NEExpLayer>}, {"log", unary<NELogLayer>}, {"negative", unary<NENegLayer>},
  {"round", unary<NERoundLayer>}, {"rsqrt", unary<NERsqrtLayer>}, {"sin", unary<NESinLayer>},
  {"quantize", unary<NEQuantizationLayer>}, {"dequantize", unary<NEDequantizationLayer>},
  {"maximum", binary<NEElementwiseMax>}, {"minimum", binary<NEElementwiseMin>}, {"prelu", binary<NEPReluLayer>},
  {"squared_difference", binary<NEElementwiseSquaredDiff>},
  {"lstm", configure_lstm}, {"matmul", configure_matmul}, {"mean", configure_mean},
  {"activation", [] { make<NEActivationLayer>(t[0], t[1], activation(0)); }},
  {"add", [] { make<NEArithmeticAddition>(t[0], t[1], t[2], as<ConvertPolicy>(0)); }},
  {"subtract", [] { make<NEArithmeticSubtraction>(t[0], t[1], t[2], as<ConvertPolicy>(0)); }},
  {"multiply", [] { make<NEPixelWiseMultiplication>(t[0], t[1], t[2], p[1], as<ConvertPolicy>(0), as<RoundingPolicy>(2)); }},
  {"compare", [] { make<NEElementwiseComparison>(t[0], t[1], t[2], as<ComparisonOperation>(0)); }},
  {"add_mul_add", [] { make<NEAddMulAdd>(t[0], t[1], t[2], t[3], t[4], t[5], ConvertPolicy::SATURATE, activation(0)); }},
  {"concatenate", [] { make<NEConcatenateLayer>(std::vector<const ITensor *>(t.begin(), t.end() - 1), t.back(), u(0)); }},
  {"softmax", [] { make<NESoftmaxLayer>(t[0], t[1], p[0], 0); }},
  {"log_softmax", [] { make<NELogSoftmaxLayer>(t[0], t[1], p[0], 0); }},
  {"reduce", [] { make<NEReductionOperation>(t[0], t[1], u(0), as<ReductionOperation>(1), true); }},
  {"conv_transpose2d", [] { make<NEDeconvolutionLayer>(t[0], t[1], t[2], t[3], window(0)); }},
  {"conv3d", [] {
    const Conv3dInfo info(Size3D(u(2), u(1), u(0)), Padding3D(u(5), u(4), u(3)), activation(6), Size3D(1, 1, 1),
                          DimensionRoundingType::FLOOR, false);
    make<NEConv3D>(t[0], t[1], t[2], t[3], info); }},
  {"pool2d", [] {
    const PoolingLayerInfo info(as<PoolingType>(0), u(1), layout(), window(3), !p[2]);
    make<NEPoolingLayer>(t[0], t[1], info, t.size() > 2 ? t[2] : nullptr); }},
  {"pool3d", [] {
    const Pooling3dLayerInfo info(as<PoolingType>(0), u(1), Size3D(u(3), u(3), u(3)), Padding3D(u(4), u(4), u(4)), !p[2]);
    make<NEPooling3dLayer>(t[0], t[1], info); }},
  {"resize", [] {
    const ScaleKernelInfo info(as<InterpolationPolicy>(0), as<BorderMode>(1), PixelValue(), as<SamplingPolicy>(2), false, p[3]);
    make<NEScale>(t[0], t[1], info); }},
  {"crop_resize", [] {
    const Coordinates2D size{as<int>(1), as<int>(0)};
    make<NECropResize>(t[0], t[1], t[2], t[3], size, as<InterpolationPolicy>(2), p[3]); }},
  {"local_response_norm", [] {
    make<NENormalizationLayer>(t[0], t[1], NormalizationLayerInfo(as<NormType>(0), u(1), p[2], p[3], p[4], p[5])); }},
  {"reorg", [] { make<NEReorgLayer>(t[0], t[1], as<int>(0)); }},
  {"reorder", [] { make<NEReorderLayer>(t[0], t[1], WeightFormat::OHWI, WeightFormat::OHWIo4); }},
  {"roi_align", [] { make<NEROIAlignLayer>(t[0], t[1], t[2], regions()); }},
  {"roi_pool", [] { make<NEROIPoolingLayer>(t[0], t[1], t[2], regions()); }},
  {"bounding_box_transform", [] {
    const BoundingBoxTransformInfo info(p[1], p[0], p[2], p[3], {p[5], p[6], p[7], p[8]}, p[4]);
    make<NEBoundingBoxTransform>(t[0], t[2], t[1], info); }},
  {"generate_proposals", [] {
    const GenerateProposalsInfo info(p[1], p[0], 1, p[2], 6000, 300, p[3], 0);
    make<NEGenerateProposalsLayer>(t[0], t[1], t[2], t[3], t[4], t[5], info); }},
  {"prior_box", [] {
    const PriorBoxLayerInfo info({p[0], p[1]}, {0.1f, 0.1f, 0.2f, 0.2f}, p[2], p[3], p[4], {p[5], p[6]}, {p[7], p[8]},
                                 Coordinates2D{as<int>(10), as<int>(9)});
    make<NEPriorBoxLayer>(t[0], t[0], t[1], info); }},
  {"detection_postprocess", [] {
    const DetectionPostProcessLayerInfo info(u(0), 1, p[1], p[2], u(3), {10, 10, 5, 5}, p[4], u(5));
    make<NEDetectionPostProcessLayer>(t[0], t[1], t[2], t[3], t[4], t[5], t[6], info); }},
};
// clang-format on

}  // namespace

int main() {
  NEScheduler::get().set_num_threads(1);
  const auto name = read<std::string>();
  const auto arrangement = layouts.at(read<std::string>());
  p = read_list<float>();
  for (auto count = read<size_t>(); count > 0; --count) read_tensor(arrangement);
  functions.at(name)();
  for (size_t at = 0; at < tensors.size(); ++at) {
    tensors[at]->allocator()->allocate();
    auto next = contents[at].begin();
    for_each_byte(*tensors[at], [&](unsigned char &byte) { byte = contents[at].empty() ? 0 : *next++; });
  }
  function->run();
  for (size_t at = 0; at < tensors.size(); ++at) {
    if (!contents[at].empty()) continue;
    for_each_byte(*tensors[at], [](unsigned char &byte) { std::cout << int(byte) << ' '; });
    std::cout << '\n';
  }
}
