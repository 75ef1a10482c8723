#pragma once

#include "runtime/cuda/driver.hpp"
#include "runtime/device/device.hpp"

namespace deltatune::cuda {

CUdevice card_at(const Driver& driver, int index);

/// The driver's description of a card, and its Target for the kernels of `generation` (0: the card's own).
DeviceInfo describe_card(const Driver& driver, CUdevice card, int generation = 0);

/// The PCI bus id, such as "0000:3b:00.0".
std::string bus_of(const Driver& driver, CUdevice card);

/// Whether it shares the host's memory, as a DGX Spark or a Jetson does.
bool is_integrated(const Driver& driver, CUdevice card);

}  // namespace deltatune::cuda
