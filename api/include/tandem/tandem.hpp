// Tandem: neural-network inference on OpenCL devices and CPUs, from one API.
#pragma once

#include <tandem/check.hpp>
#include <tandem/decoder.hpp>
#include <tandem/device.hpp>
#include <tandem/elementwise.hpp>
#include <tandem/error.hpp>
#include <tandem/fourier.hpp>
#include <tandem/image.hpp>
#include <tandem/indexing.hpp>
#include <tandem/io.hpp>
#include <tandem/layers.hpp>
#include <tandem/model.hpp>
#include <tandem/plan.hpp>
#include <tandem/quantized.hpp>
#include <tandem/rearrange.hpp>
#include <tandem/reductions.hpp>
#include <tandem/sampling.hpp>
#include <tandem/tensor.hpp>
