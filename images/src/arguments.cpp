// Every kind of kernel argument. Nothing here needs double precision.
#include "sample.hpp"

namespace ext = sycl::ext::oneapi::experimental;

struct Padded {
  char tag;
  long long wide;
  short tail;
};

struct Nested {
  Padded inner;
  float weights[2];
  bool on;
};

struct Span {
  int count;
  int *data;
};

constexpr sycl::specialization_id<char> letter{'a'};
constexpr sycl::specialization_id<Padded> padded{Padded{1, 2, 3}};
constexpr sycl::specialization_id<bool> flag{true};
constexpr sycl::specialization_id<float> ratio{0.25f};

constexpr size_t n = 64;
constexpr auto local_fence = sycl::access::fence_space::local_space;

void scalars(Sample &s) {
  auto *out = s.array<int64_t>(10);
  bool b = true;
  int8_t i8 = -8;
  uint8_t u8 = 200;
  int16_t i16 = -1600;
  uint16_t u16 = 60000;
  int32_t i32 = -320000;
  uint32_t u32 = 4000000000;
  int64_t i64 = -6400000000;
  uint64_t u64 = 6400000000;
  float f32 = 2.5f;
  s.queue.single_task<class Scalars>([=] {
    int64_t *next = out;
    for (int64_t value : {int64_t(b), int64_t(i8), int64_t(u8), int64_t(i16), int64_t(u16),
                          int64_t(i32), int64_t(u32), i64, int64_t(u64), int64_t(2 * f32)})
      *next++ = value;
  });
  int64_t want[] = {b, i8, u8, i16, u16, i32, u32, i64, int64_t(u64), 5};
  s.check("Scalars", out, 10, [&](size_t i) { return want[i]; });
}

void half(Sample &s) {
  if (!s.queue.get_device().has(sycl::aspect::fp16))
    return;
  auto *data = s.array<sycl::half>(n, 0, 1);
  sycl::half factor = 0.5f;
  s.queue.parallel_for<class Half>(n, [=](sycl::id<1> i) { data[i] *= factor; });
  s.check("Half", data, n, [](size_t i) { return 0.5 * i; });
}

void aggregates(Sample &s) {
  float *out = s.array<float>(4);
  sycl::float4 vector{1, 2, 3, 4};
  s.queue.single_task<class Vector>([=] {
    for (int i = 0; i < 4; ++i)
      out[i] = 2 * vector[i];
  });
  s.check("Vector", out, 4, [](size_t i) { return 2 * (i + 1); });

  int table[4] = {10, 20, 30, 40};
  s.queue.parallel_for<class Array>(4, [=](sycl::id<1> i) { out[i] = table[i]; });
  s.check("Array", out, 4, [](size_t i) { return 10 * (i + 1); });

  Nested nested{{1, 20, 300}, {0.5f, 0.25f}, true};
  s.queue.single_task<class NestedStruct>([=] {
    out[0] = nested.inner.tag + nested.inner.wide + nested.inner.tail;
    out[1] = nested.on ? nested.weights[0] + nested.weights[1] : -1;
  });
  s.check("NestedStruct", out, 2, [](size_t i) { return i ? 0.75 : 321; });
}

void addresses(Sample &s) {
  Span span{n / 2, s.array<int>(n, 0, 1) + 4};
  s.queue.parallel_for<class PointerInStruct>(n, [=](sycl::id<1> i) {
    if (static_cast<int>(i) < span.count)
      span.data[i] *= 2;
  });
  s.check("PointerInStruct", span.data, n - 4, [](size_t i) { return (i + 4) * (i < n / 2 ? 2 : 1); });

  int **rows = sycl::malloc_shared<int *>(2, s.queue);
  rows[0] = s.array<int>(n, 0, 1);
  rows[1] = s.array<int>(2 * n) + n;
  s.queue.parallel_for<class PointerInBuffer>(n, [=](sycl::id<1> i) { rows[1][i] = rows[0][i] + 1; });
  s.check("PointerInBuffer", rows[1], n, [](size_t i) { return i + 1; });

  int *out = s.array<int>(1), *maybe = nullptr;
  s.queue.single_task<class Nullable>([=] {
    int *target = out;
    *target = maybe ? *maybe : -1;
  });
  s.check("Nullable", out, 1, [](size_t) { return -1; });
}

void accessors(Sample &s) {
  int grid[8 * 8] = {};
  {
    sycl::buffer<int, 2> buffer(grid, {8, 8});
    s.queue.submit([&](sycl::handler &h) {
      sycl::accessor window(buffer, h, sycl::range<2>(2, 3), sycl::id<2>(4, 1));
      h.parallel_for<class Window>(window.get_range(), [=](sycl::id<2> i) {
        window[i] = window.get_range().size();
      });
    });
  }
  s.check("Window", grid, 64, [](size_t i) { return i / 16 == 2 && i % 8 >= 1 && i % 8 < 4 ? 6 : 0; });

  int *out = s.array<int>(n);
  s.queue.submit([&](sycl::handler &h) {
    h.parallel_for<class GlobalOffset>(sycl::range<1>(8), sycl::id<1>(4), [=](sycl::id<1> i) { out[i] = i; });
  });
  s.check("GlobalOffset", out, n, [](size_t i) { return i >= 4 && i < 12 ? i : 0; });
}

void reverse_in_group(sycl::nd_item<1> item, int *data, int *tile) {
  size_t me = item.get_local_id(0);
  tile[me] = data[item.get_global_id(0)];
  item.barrier(local_fence);
  data[item.get_global_id(0)] = tile[item.get_local_range(0) - 1 - me];
}

void local_memory(Sample &s) {
  constexpr size_t group = 16;
  sycl::nd_range<1> range(n, group);
  int *data = s.array<int>(n, 0, 1);
  s.queue.submit([&](sycl::handler &h) {
    ext::work_group_memory<int[]> tile(group, h);
    h.parallel_for<class GroupMemory>(range, [=](sycl::nd_item<1> item) {
      int *all = data;
      reverse_in_group(item, all, &tile[0]);
    });
  });
  s.check("GroupMemory", data, n, [](size_t i) { return i ^ (group - 1); });

  ext::launch_config config(range, ext::properties{ext::work_group_scratch_size(group * sizeof(int))});
  ext::nd_launch<class Scratch>(s.queue, config, [=](sycl::nd_item<1> item) {
    reverse_in_group(item, data, static_cast<int *>(ext::get_work_group_scratch_memory()));
  });
  s.check("Scratch", data, n, [](size_t i) { return i; });
}

void required_sizes(Sample &s) {
  int *out = s.array<int>(n);
  s.queue.parallel_for<class RequiredGroup>(
      sycl::nd_range<2>({4, 16}, {2, 8}), [=](sycl::nd_item<2> item) [[sycl::reqd_work_group_size(2, 8)]] {
        out[item.get_global_linear_id()] = item.get_local_linear_id();
      });
  s.check("RequiredGroup", out, n, [](size_t i) { return i / 16 % 2 * 8 + i % 8; });

  s.queue.parallel_for<class RequiredSubGroup>(
      sycl::nd_range<1>(n, 32), [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(8)]] {
        int me = item.get_global_id(0);
        out[me] = sycl::reduce_over_group(item.get_sub_group(), me, sycl::plus<>());
      });
  s.check("RequiredSubGroup", out, n, [](size_t i) { return i / 8 * 64 + 28; });
}

void constants(Sample &s) {
  float *out = s.array<float>(6);
  for (bool set : {false, true}) {
    s.queue.submit([&](sycl::handler &h) {
      if (set) {
        h.set_specialization_constant<padded>({4, 5, 6});
        h.set_specialization_constant<ratio>(1.5f);
      }
      h.single_task<class Constants>([=](sycl::kernel_handler k) {
        Padded p = k.get_specialization_constant<padded>();
        out[0] = k.get_specialization_constant<letter>();
        out[1] = p.tag;
        out[2] = p.wide;
        out[3] = p.tail;
        out[4] = k.get_specialization_constant<flag>();
        out[5] = k.get_specialization_constant<ratio>();
      });
    });
    float want[2][6] = {{'a', 1, 2, 3, 1, 0.25f}, {'a', 4, 5, 6, 1, 1.5f}};
    s.check("Constants", out, 6, [&](size_t i) { return want[set][i]; });
  }
}

int main() {
  Sample s;
  scalars(s);
  half(s);
  aggregates(s);
  addresses(s);
  accessors(s);
  local_memory(s);
  required_sizes(s);
  constants(s);
  return s.status();
}
