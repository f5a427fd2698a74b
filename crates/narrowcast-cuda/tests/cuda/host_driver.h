#pragma once
#include <initializer_list>

// These are in the launcher's order.
#include "narrowcast.cuh"
#include "groups.cuh"
#include "encode.cuh"
#include "convert.cuh"
#include "blocks.cuh"

struct host_kernel {
  const char* line;
  narrowcast::rounding mode;
  narrowcast::overflow policy;
  void (*run)(unsigned long long, const narrowcast::detail::arguments&, narrowcast::rounding,
              narrowcast::overflow);
};

bool add_kernels(std::initializer_list<host_kernel> added);
