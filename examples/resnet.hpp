#pragma once

#include <tandem/tandem.hpp>

/// A ResNet of any depth from a safetensors file with timm's or torchvision's names, for one image
/// of 224 x 224.
tandem::Model load_resnet(const std::filesystem::path& weights);
