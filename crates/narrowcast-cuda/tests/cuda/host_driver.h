#pragma once
#include <initializer_list>

#define NARROWCAST_STAND_IN "host_instructions.h"

// These are in the launcher's order.
#include "narrowcast.cuh"
#include "threads.cuh"
#include "convert.cuh"
#include "blocks.cuh"

struct host_kernel {
  const char* line;
  narrowcast::rounding mode;
  narrowcast::overflow policy;
  void (*run)(narrowcast::detail::thread_index, const narrowcast::detail::arguments&,
              narrowcast::cast);
};

bool add_kernels(std::initializer_list<host_kernel> added);
