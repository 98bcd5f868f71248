// Two releases of one library, for `offload diff`.
#include <sycl/sycl.hpp>

constexpr sycl::specialization_id<int> gain(NEW ? 5 : 4);
constexpr sycl::specialization_id<int> bias(1);

static sycl::ext::oneapi::experimental::device_global<int> calls;

void unnamed(sycl::queue &queue, int *data) {
#if NEW
  // The lambdas after this one are renumbered.
  queue.single_task([=] { *data ^= 21; });
#endif
  queue.single_task([=] { *data += 7; });
  queue.single_task([=] { *data *= 9; });
}

void named(sycl::queue &queue, int *data, int step, long wide) {
  queue.single_task<class Counted>([=] { *data = calls.get()++; });
  queue.submit([&](sycl::handler &handler) {
    handler.single_task<class Gain>([=](sycl::kernel_handler constants) {
      *data *= constants.get_specialization_constant<gain>();
    });
  });
  queue.submit([&](sycl::handler &handler) {
    handler.single_task<class Bias>([=](sycl::kernel_handler constants) {
      *data += constants.get_specialization_constant<bias>();
    });
  });
#if NEW
  queue.single_task<class Body>([=] { data[0] = data[1] * data[2] + data[3] / step; });
  queue.single_task<class Parameters>([=] { *data = wide >> 3; });
  queue.single_task<class Mask>([=] { (void)wide, *data -= step; });
  queue.single_task<class Requirements>([=] { *data = *data / 1.7; });
  queue.single_task<class After>([=] { *data <<= step; });
#else
  queue.single_task<class Body>([=] { data[0] = data[1] / step; });
  queue.single_task<class Parameters>([=] { *data = step >> 3; });
  queue.single_task<class Mask>([=] { *data -= step; });
  queue.single_task<class Requirements>([=] { *data = *data / 1.7f; });
  queue.single_task<class Before>([=] { *data <<= step; });
  queue.single_task<class Removed>([=] { *data %= step; });
#endif
}
