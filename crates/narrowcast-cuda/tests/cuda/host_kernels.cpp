// Compiles the bodies of the kernels whose lines the file KERNELS lists.
#include "host_driver.h"

using namespace narrowcast;
using namespace narrowcast::detail;

#undef NARROWCAST_KERNEL
#define NARROWCAST_KERNEL(mode, policy, ...)                                      \
  {"NARROWCAST_KERNEL(" #mode ", " #policy ", " #__VA_ARGS__ ")", rounding::mode, \
   overflow::policy, &__VA_ARGS__::run},

static bool added = add_kernels({
#include KERNELS
});
