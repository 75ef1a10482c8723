#pragma once

#include "deltatune/conversation.hpp"
#include "deltatune/error.hpp"
#include "deltatune/kernel_tuning.hpp"
#include "deltatune/model.hpp"
#include "deltatune/scheduler.hpp"
#include "deltatune/sequence.hpp"
