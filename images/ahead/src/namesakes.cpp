// Compiled twice, as a header would be: two kernels that differ only in whose `count` they use.
#include <sycl/sycl.hpp>

static sycl::ext::oneapi::experimental::device_global<int> count;

class NAME;

void FUNCTION(sycl::queue &queue, int *out) {
  queue.single_task<NAME>([=] { *out = ++count.get(); });
}
