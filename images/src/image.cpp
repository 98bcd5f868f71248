// The main sample. It is plain SYCL 2020, so that every supported DPC++ release builds it.
#include "sample.hpp"

struct Pair {
  int count;
  float weight;
};

constexpr sycl::specialization_id<int> scale{42};
constexpr sycl::specialization_id<Pair> pair{Pair{7, 0.5f}};

struct Line {
  int slope;
  float intercept;
};

// Mask 0b0101: the first and third arguments are never read.
struct EvenDead {
  int dead0;
  int *out;
  int dead2;
  int value;
  void operator()() const { *out = value; }
};

// Mask 0b1010. Its requirement puts it in an image of its own.
struct OddDead {
  int *out;
  int dead1;
  int value;
  int dead3;
  [[sycl::reqd_work_group_size(1)]] void operator()(sycl::nd_item<1>) const { *out = -value; }
};

class Saxpy;
class Scale;
class ReadConstants;
class Transpose;
class Coordinates;
class GroupSum;
class Affine;

constexpr size_t n = 1024;

void saxpy(Sample &s) {
  float *x = s.array<float>(n, 0, 1), *y = s.array<float>(n, 1), a = 2;
  s.queue.parallel_for<Saxpy>(sycl::range<1>(n), [=](sycl::id<1> i) { y[i] += a * x[i]; });
  s.check("Saxpy", y, n, [](size_t i) { return 1 + 2 * i; });
}

void constants(Sample &s) {
  int *ints = s.array<int>(2);
  float *weight = s.array<float>(1);
  s.queue.submit([&](sycl::handler &h) {
    h.single_task<ReadConstants>([=](sycl::kernel_handler k) {
      ints[0] = k.get_specialization_constant<scale>();
      ints[1] = k.get_specialization_constant<pair>().count;
      *weight = k.get_specialization_constant<pair>().weight;
    });
  });
  s.check("ReadConstants", ints, 2, [](size_t i) { return i ? 7 : 42; });

  float data[n];
  for (size_t i = 0; i < n; ++i)
    data[i] = i;
  {
    sycl::buffer<float> buffer(data, n);
    s.queue.submit([&](sycl::handler &h) {
      sycl::accessor y(buffer, h);
      h.parallel_for<Scale>(sycl::range<1>(n), [=](sycl::id<1> i, sycl::kernel_handler k) {
        y[i] *= k.get_specialization_constant<scale>();
      });
    });
  }
  s.check("Scale", data, n, [](size_t i) { return 42 * i; });
}

void masks(Sample &s) {
  int *out = s.array<int>(2);
  s.queue.single_task(EvenDead{1, out, 3, 4});
  s.queue.parallel_for(sycl::nd_range<1>(1, 1), OddDead{out + 1, 2, 3, 4});
  s.check("EvenDead, OddDead", out, 2, [](size_t i) { return i ? -3 : 4; });
}

void dimensions(Sample &s) {
  constexpr size_t rows = 8, columns = 32;
  float from[rows * columns], to[rows * columns] = {};
  for (size_t i = 0; i < rows * columns; ++i)
    from[i] = i;
  {
    sycl::buffer<float, 2> source(from, {rows, columns}), target(to, {columns, rows});
    s.queue.submit([&](sycl::handler &h) {
      sycl::accessor in(source, h, sycl::read_only);
      sycl::accessor out(target, h, sycl::write_only);
      h.parallel_for<Transpose>(sycl::range<2>(rows, columns), [=](sycl::id<2> i) {
        float value = in[i];
        out[i[1]][i[0]] = value;
      });
    });
  }
  s.check("Transpose", to, rows * columns, [](size_t i) { return i % rows * columns + i / rows; });

  int *out = s.array<int>(2 * 3 * 4);
  s.queue.parallel_for<Coordinates>(sycl::range<3>(2, 3, 4), [=](sycl::item<3> i) {
    out[i.get_linear_id()] = 100 * i[0] + 10 * i[1] + i[2];
  });
  s.check("Coordinates", out, 24, [](size_t i) { return i / 12 * 100 + i / 4 % 3 * 10 + i % 4; });
}

void group_sum(Sample &s) {
  constexpr size_t group = 64;
  int *in = s.array<int>(n, 0, 1), *sums = s.array<int>(n / group);
  s.queue.submit([&](sycl::handler &h) {
    sycl::local_accessor<int, 1> tile(group, h);
    h.parallel_for<GroupSum>(sycl::nd_range<1>(n, group), [=](sycl::nd_item<1> item) {
      size_t me = item.get_local_id(0);
      tile[me] = in[item.get_global_id(0)];
      for (size_t half = item.get_local_range(0) / 2; half > 0; half /= 2) {
        item.barrier(sycl::access::fence_space::local_space);
        if (me < half)
          tile[me] += tile[me + half];
      }
      if (me == 0)
        sums[item.get_group(0)] = tile[0];
    });
  });
  s.check("GroupSum", sums, n / group, [](size_t g) { return 4096 * g + 2016; });
}

void affine(Sample &s) {
  float *out = s.array<float>(n);
  Line line{3, 1.5f};
  s.queue.parallel_for<Affine>(sycl::range<1>(n), [=](sycl::id<1> i) {
    out[i] = line.slope * static_cast<int>(i) + line.intercept;
  });
  s.check("Affine", out, n, [](size_t i) { return 3 * i + 1.5; });
}

// Two unnamed lambdas. The first one's range makes DPC++ launch its range-rounding twin.
void unnamed(Sample &s) {
  constexpr size_t odd = n + 7;
  int *data = s.array<int>(odd, 0, 1), step = 5;
  s.queue.parallel_for(sycl::range<1>(odd), [=](sycl::id<1> i) { data[i] += step; });
  s.queue.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) { data[i] = -data[i]; });
  s.check("unnamed", data, odd, [](size_t i) { return (i < n ? -1.0 : 1.0) * (i + 5); });
}

int main() {
  Sample s;
  saxpy(s);
  constants(s);
  masks(s);
  dimensions(s);
  group_sum(s);
  affine(s);
  unnamed(s);
  return s.status();
}
