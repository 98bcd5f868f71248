// Each case is a struct with a `device` function, which a kernel calls, and a `host` function,
// which says what that must give. `emit` prints the job step that compares the two.
#include <cinttypes>
#include <cstdio>
#include <string>
#include <sycl/sycl.hpp>
#include <typeinfo>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using Item = sycl::nd_item<1>;

// No sub-group size divides it, so each group's last sub-group is short.
constexpr u32 GROUP = 44, ITEMS = 2 * GROUP;

inline u32 mix(u32 x) {
  x = (x ^ x >> 16) * 0x9e3779b1u + 1;
  x = (x ^ x >> 15) * 0x85ebca77u;
  return x ^ x >> 16;
}

inline u64 wide(u32 x) { return u64(mix(x)) << 32 | mix(~x); }

struct Hash {
  u64 state = 0;
  template <typename T> Hash &operator<<(T value) {
    state = (state ^ u64(value)) * 0x9e3779b97f4a7c15u + 1;
    state ^= state >> 29;
    return *this;
  }
  operator u32() const { return state ^ state >> 32; }
};

template <typename T> T &shared(Item item) {
  return *sycl::ext::oneapi::group_local_memory_for_overwrite<T>(item.get_group());
}

// A case whose work-items compute alone, so that the host can run the same code.
template <typename Case> struct Alone {
  static u32 device(Item item, u32 *) { return Case::host(item.get_global_id(0)); }
};

template <typename Case> struct Run {
  u32 *out;
  void operator()(Item item) const { out[item.get_global_id(0)] = Case::device(item, out); }
};

template <typename Case, int Width> struct RunAt {
  u32 *out;
  [[sycl::reqd_sub_group_size(Width)]] void operator()(Item item) const {
    out[item.get_global_id(0)] = Case::device(item, out);
  }
};

template <typename Kernel> void instantiate(sycl::handler &h) {
  if constexpr (std::is_invocable_v<Kernel, Item>)
    h.parallel_for(sycl::nd_range<1>{1, 1}, Kernel{});
  else
    h.parallel_for_work_group(sycl::range<1>{1}, sycl::range<1>{GROUP}, Kernel{});
}

template <typename Case, typename Kernel = Run<Case>> void emit(u32 group = GROUP, u32 items = ITEMS, u32 slack = 0) {
  [[maybe_unused]] auto never_called = &instantiate<Kernel>;
  std::printf("  - fill: { buffer: out%u, value: 0 }\n", items);
  std::printf("  - { kernel: _ZTS%s, range: [%u], group: [%u], args: [out%u] }\n", typeid(Kernel).name(), items, group, items);
  std::printf("  - expect:\n      buffer: out%u\n      atol: %u\n      data: [", items, slack);
  for (u32 i = 0; i < items; ++i)
    std::printf("%s%" PRIu32, i == 0 ? "" : i % 7 ? ", " : ",\n        ", u32(Case::host(i)));
  std::puts("]");
}

inline void begin(const char *image, std::initializer_list<u32> sizes = {ITEMS}) {
  std::printf("# Written by `rebuild`: the expected values are the host's.\nimage: %s\nbuffers:\n", image);
  for (u32 size : sizes)
    std::printf("  out%u: { type: u32, shape: [%u] }\n", size, size);
  std::puts("steps:");
}
