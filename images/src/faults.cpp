// Kernels that go wrong. The argument chooses one: fault, spin or overrun.
#include "sample.hpp"
#include <string_view>

int main(int argc, char **argv) {
  std::string_view choice = argc > 1 ? argv[1] : "";
  constexpr size_t n = 16;
  Sample s;
  int *data = s.array<int>(n);
  s.queue.parallel_for<class Harmless>(n, [=](sycl::id<1> i) { data[i] = i; });
  s.check("Harmless", data, n, [](size_t i) { return i; });
  std::fflush(stdout);

  if (choice == "fault") {
    uint64_t address = 8;
    s.queue.single_task<class Fault>([=] {
      int value = data[1];
      *reinterpret_cast<volatile int *>(address) = value;
    });
  } else if (choice == "spin") {
    s.queue.single_task<class Spin>([=] {
      while (*static_cast<volatile int *>(data) == 0) {
      }
    });
  } else if (choice == "overrun") {
    int64_t shift = 1;
    s.queue.parallel_for<class Overrun>(n, [=](sycl::id<1> i) {
      int *base = data;
      base[static_cast<int64_t>(i) + shift] = 1;
    });
  }
  s.queue.wait();
  return s.status();
}
