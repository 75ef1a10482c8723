#pragma once

#include "runtime/cuda/driver.hpp"
#include "runtime/device/device.hpp"

namespace deltatune::cuda {

CUdevice card_at(const Driver& driver, int index);

/// What the driver knows of a card, with the target that `generation`'s kernels have on it (0: its own).
DeviceInfo describe_card(const Driver& driver, CUdevice card, int generation = 0);

/// Such as "0000:3b:00.0".
std::string bus_of(const Driver& driver, CUdevice card);

/// Whether it shares the host's memory, as a DGX Spark or a Jetson does.
bool is_integrated(const Driver& driver, CUdevice card);

}  // namespace deltatune::cuda
