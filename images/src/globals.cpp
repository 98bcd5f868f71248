// Device globals: one that lives in its image, and one that two images share.
#include "sample.hpp"

namespace ext = sycl::ext::oneapi::experimental;

ext::device_global<int, decltype(ext::properties{ext::device_image_scope})> counter;
ext::device_global<int[4]> totals;

int main() {
  Sample s;
  int *out = s.array<int>(4), step = 5;

  for (int round = 0; round < 2; ++round)
    s.queue.single_task<class AddToCounter>([=] { counter.get() += step; });
  s.queue.single_task<class ReadCounter>([=] { *out = counter.get(); });
  s.check("ReadCounter", out, 1, [](size_t) { return 10; });

  int start[4] = {100, 100, 100, 100};
  s.queue.copy(start, totals).wait();
  for (int round = 0; round < 2; ++round)
    s.queue.parallel_for<class AddToTotals>(4, [=](sycl::id<1> i) { totals[i] += step * i; });
  // The requirement puts this kernel in another image.
  s.queue.parallel_for<class ReadTotals>(
      sycl::nd_range<1>(4, 4), [=](sycl::nd_item<1> item) [[sycl::reqd_work_group_size(4)]] {
        size_t i = item.get_global_id(0);
        out[i] = totals[i];
      });
  s.check("ReadTotals", out, 4, [](size_t i) { return 100 + 10 * i; });
  return s.status();
}
