// Device globals with initial values, and kernels that are the same but for their names.
// NEIGHBOUR changes one kernel and leaves the others.
#include <sycl/sycl.hpp>

namespace ext = sycl::ext::oneapi::experimental;

static ext::device_global<int, decltype(ext::properties{ext::device_image_scope})> inside{7};
static ext::device_global<short[3]> outside{short{1}, short{2}, short{3}};

void launch_all(sycl::queue &queue, int *out) {
  queue.single_task<class Bump>([=] { inside.get() += 1, outside[2] += 10; });
  queue.single_task<class Read>([=] { out[0] = inside.get(), out[1] = outside[0], out[2] = outside[2]; });
  queue.single_task<class Original>([=] { *out = 5; });
  queue.single_task<class Copy>([=] { *out = 5; });
  queue.single_task<class Neighbour>([=] { *out = NEIGHBOUR; });
}
