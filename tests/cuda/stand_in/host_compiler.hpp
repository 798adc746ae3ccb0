// Compiles one instance of a kernel for the host with g++, and keeps the result on disk.
#pragma once

#include <string>

#include "device/link.hpp"

namespace stand_in {

// The C++ name, such as "ctensor::softmax::forward<float>", of a mangled one.
std::string instance_named_by(const char* symbol);

// ctensor::NAME::kernel is in NAME.cu, in the folder STAND_IN_KERNELS or else the checkout's cuda/.
const HostKernel& compile_for_host(const std::string& instance);

}  // namespace stand_in
