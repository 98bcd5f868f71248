// Control flow, integers, layout and floating point.
#include "harness.hpp"
#include <cmath>
#include <cstring>
#include <sycl/ext/oneapi/bfloat16.hpp>

// A loop with two entries, values that swap, a switch and exits from nested loops.
struct Flow : Alone<Flow> {
  static u32 host(u32 i) {
    u32 a = i, b = mix(i), turns = i % 7 + 2;
    Hash hash;
    if (b & 1)
      goto second;
  first:
    hash << a;
    a += 3;
  second:
    hash << (b ^ turns);
    std::swap(a, b);
    if (--turns)
      goto first;
    for (u32 outer = 0; outer < i % 5 + 1; ++outer) {
      for (u32 inner = 0; inner < 6; ++inner) {
        switch (mix(i + outer * 8 + inner) % 11) {
        case 0: goto done;
        case 1: goto next;
        case 2: continue;
        case 3: hash << inner; [[fallthrough]];
        case 7: a *= b; break;
        default: std::swap(a, b);
        }
        hash << a;
      }
      hash << outer;
    next:;
    }
  done:
    return hash << a << b;
  }
};

template <typename U, typename S> void arithmetic(Hash &hash, u64 first, u64 second) {
  U a = first, b = second | 2;
  S x = a, y = b == U(-1) ? 3 : b;
  u32 shift = second % 8;
  hash << U(u64(a) * b) << U(a + b) << U(a - b) << U(a / b) << U(a % b) << U(a >> shift);
  hash << S(x / y) << S(x % y) << S(x >> shift) << (x < y) << (a < b) << U(u64(a) << shift);
}

template <typename U, typename S> void built_ins(Hash &hash, U a, U b) {
  S x = a, y = b;
  hash << sycl::add_sat(x, y) << sycl::sub_sat(a, b) << sycl::mul_hi(x, y) << sycl::mul_hi(a, b);
  hash << sycl::clz(U(a >> b % 8)) << sycl::ctz(U(a & b & ~3u)) << sycl::popcount(a) << sycl::rotate(a, b);
  hash << sycl::min(x, y) << sycl::max(a, b) << sycl::hadd(a, b);
}

struct Integers : Alone<Integers> {
  static u32 host(u32 i) {
    u64 a = wide(i), b = wide(i + 1000);
    Hash hash;
    arithmetic<u8, int8_t>(hash, a, b);
    arithmetic<u16, int16_t>(hash, a, b);
    arithmetic<u32, int32_t>(hash, a, b);
    arithmetic<u64, int64_t>(hash, a, b);
    built_ins<u8, int8_t>(hash, a, b);
    built_ins<u16, int16_t>(hash, a, b);
    built_ins<u32, int32_t>(hash, a, b);
    built_ins<u64, int64_t>(hash, a, b);
    return hash << __builtin_bswap32(a);
  }
};

struct OddWidths : Alone<OddWidths> {
  static u32 host(u32 i) {
    u64 a = wide(i), b = wide(i + 1000);
    Hash hash;
    arithmetic<unsigned _BitInt(11), _BitInt(11)>(hash, a, b);
    arithmetic<unsigned _BitInt(24), _BitInt(24)>(hash, a, b);
    arithmetic<unsigned _BitInt(48), _BitInt(48)>(hash, a, b);
    return hash;
  }
};

struct __attribute__((packed)) Packed {
  u8 tag;
  u64 large;
  u16 small;
  float weight;
};

// Packed and padded structs, punning, and copies of a length known only at run time.
struct Layout : Alone<Layout> {
  static u32 host(u32 i) {
    struct {
      u8 first;
      Packed packed[3];
      sycl::uint4 vector;
    } all{};
    for (u32 k = 0; k < 3; ++k)
      all.packed[(i + k) % 3] = {u8(i), wide(i + k), u16(mix(k)), float(i) / 4};
    all.vector = sycl::uint4(i, mix(i), 3, 4).swizzle<1, 0, 3, 2>() * i;
    u8 bytes[sizeof all.packed] = {};
    std::memcpy(bytes, reinterpret_cast<u8 *>(all.packed) + i % 4, i % 40);
    Hash hash;
    for (u8 byte : bytes)
      hash << byte;
    auto halves = all.vector.as<sycl::ushort8>();
    union {
      float number;
      u16 parts[2];
    } pun{all.packed[i % 3].weight};
    pun.parts[0] = i;
    return hash << halves[i % 8] << all.packed[i % 2].large << sycl::bit_cast<u32>(pun.number * 2);
  }
};

constexpr u16 PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19, 23};
constexpr const char *WORDS[] = {"zero", "one", "two", "three"};

struct Tables : Alone<Tables> {
  static u32 host(u32 i) {
    Hash hash;
    for (const char *letter = WORDS[i % 4]; *letter; ++letter)
      hash << *letter;
    return hash << PRIMES[i % 9];
  }
};

// Only functions whose results are exact.
struct Floats : Alone<Floats> {
  static u32 host(u32 i) {
    float x = int(mix(i)) * 0x1p-20f, y = int(mix(~i)) * 0x1p-24f, odd = i % 3 ? y : NAN, whole;
    double z = int64_t(wide(i)) * 0x1p-40;
    int exponent;
    using sycl::access::address_space, sycl::access::decorated;
    float fraction = sycl::frexp(x, sycl::address_space_cast<address_space::private_space, decorated::no>(&exponent));
    float rest = sycl::modf(x, sycl::address_space_cast<address_space::private_space, decorated::no>(&whole));
    Hash hash;
    for (float value : {x * y + x, sycl::fma(x, y, -x), sycl::fmod(x, y), sycl::rint(x), sycl::copysign(x, y), fraction,
                        rest, whole, sycl::ldexp(x, -3), sycl::fmax(x, odd), float(z), float(wide(i))})
      hash << sycl::bit_cast<u32>(value);
    hash << exponent << int(x) << int64_t(z) << sycl::bit_cast<u64>(z / x + z * z);
    hash << (x < odd) << !(x >= odd) << (x != odd) << sycl::isnan(odd) << sycl::isunordered(x, odd) << sycl::signbit(x);
    return hash << sycl::vec<float, 1>(x).convert<int, sycl::rounding_mode::rtp>()[0];
  }
};

// Each work-item calls another built-in function, and gives its result in fixed point.
template <typename T, int Bits> struct Library : Alone<Library<T, Bits>> {
  template <typename U> static auto at(U &variable) {
    return sycl::address_space_cast<sycl::access::address_space::private_space, sycl::access::decorated::no>(&variable);
  }

  static u32 host(u32 i) {
    T x = T(0.375f + i * 0x1p-8f), y = T(1.5f + i * 0x1p-7f), second;
    int whole;
    sycl::vec<T, 3> u{x, y, T(1)}, v{y, T(-2), x};
    sycl::vec<T, 4> wide{x, y, -x, -y};
    T results[] = {
        sycl::acos(x), sycl::acosh(y), sycl::acospi(x), sycl::asin(x), sycl::asinh(x), sycl::asinpi(x), sycl::atan(x),
        sycl::atan2(x, y), sycl::atanh(x), sycl::atanpi(x), sycl::atan2pi(x, y), sycl::cbrt(y), sycl::ceil(y),
        sycl::cos(y), sycl::cosh(x), sycl::cospi(x), sycl::erfc(x), sycl::erf(x), sycl::exp(x), sycl::exp2(x),
        sycl::exp10(x), sycl::expm1(x), sycl::fdim(y, x), sycl::floor(y), sycl::fmin(x, y), sycl::hypot(x, y),
        T(sycl::ilogb(x)), sycl::lgamma(x), sycl::log(x), sycl::log2(x), sycl::log10(x), sycl::log1p(x),
        sycl::logb(x), sycl::mad(x, y, x), sycl::maxmag(x, -y), sycl::minmag(-x, y), sycl::nextafter(x, y),
        sycl::pow(y, x), sycl::pown(y, -2), sycl::powr(y, x), sycl::remainder(y, T(0.75f)), sycl::rootn(y, 3),
        sycl::round(y), sycl::rsqrt(y), sycl::sin(y), sycl::sinh(x), sycl::sinpi(x), sycl::tan(x), sycl::tanh(x),
        sycl::tanpi(x / 4), sycl::tgamma(y), sycl::trunc(y), sycl::clamp(y, x, T(1)), sycl::degrees(x / 16),
        sycl::radians(y), sycl::mix(x, y, x), sycl::step(x, y), sycl::smoothstep(T(0), y, x), sycl::sign(-x),
        sycl::max(x, y), sycl::cross(u, v)[1], sycl::dot(u, v), sycl::distance(u, v), sycl::length(wide),
        sycl::normalize(u)[2], T(sycl::fract(-x, at(second)) + second), T(sycl::sincos(x, at(second)) - second),
        T(sycl::remquo(y, T(0.75f), at(whole)) + whole), T(sycl::lgamma_r(-x, at(whole)) * whole),
        sycl::fabs(wide)[2], sycl::select(x, y, i > 5), T(sycl::native::exp(float(x))),
        T(sycl::half_precision::log(float(y)))};
    return (static_cast<float>(results[i % std::size(results)]) + 16) * (1 << Bits);
  }
};

// Every half meets another. The host computes in double and rounds once.
struct Halves {
  static constexpr u32 EACH = 65536 / ITEMS + 1;
  template <typename H> static u32 bits(H value) {
    u16 bits = sycl::bit_cast<u16>(value);
    return (bits & 0x7fff) > 0x7c00 ? 0x7e00 : bits;
  }
  // Just past the middle of two halves, by less than a float can tell.
  static double past_tie(u32 n) { return sycl::bit_cast<double>(u64(0x3f0 + n % 30) << 52 | u64(n % 1024) << 42 | 1ull << 41 | 1); }

  static u32 device(Item item, u32 *) {
    Hash hash;
    for (u32 n = item.get_global_id(0) * EACH, end = n + EACH; n < end; ++n) {
      auto a = sycl::bit_cast<_Float16>(u16(n)), b = sycl::bit_cast<_Float16>(u16(mix(n))), c = sycl::bit_cast<_Float16>(u16(mix(~n)));
      auto half = [](_Float16 value) { return sycl::bit_cast<sycl::half>(value); };
      hash << bits(half(a) + half(b)) << bits(half(a) - half(b)) << bits(half(a) * half(b)) << bits(half(a) / half(b));
      hash << bits(sycl::fma(half(a), half(b), half(c))) << bits(sycl::sqrt(half(a))) << bits(-half(a)) << (a < b);
      hash << bits(_Float16(sycl::bit_cast<float>(mix(n) & 0xc7ffffff | 0x30000000))) << bits(_Float16(past_tie(n)));
      hash << bits(_Float16(int(n) - 9999));
    }
    return hash;
  }

  static u32 host(u32 i) {
    Hash hash;
    for (u32 n = i * EACH, end = n + EACH; n < end; ++n) {
      double a = sycl::bit_cast<_Float16>(u16(n)), b = sycl::bit_cast<_Float16>(u16(mix(n))), c = sycl::bit_cast<_Float16>(u16(mix(~n)));
      for (double exact : {a + b, a - b, a * b, a / b, a * b + c, std::sqrt(a), -a})
        hash << bits(round(exact));
      hash << (a < b) << bits(round(sycl::bit_cast<float>(mix(n) & 0xc7ffffff | 0x30000000))) << bits(round(past_tie(n)));
      hash << bits(round(int(n) - 9999));
    }
    return hash;
  }

  // Adding and taking away a large number drops the bits that a half cannot hold.
  static _Float16 round(double exact) {
    if (!std::isfinite(exact) || exact == 0)
      return float(exact);
    volatile double large = std::ldexp(1.5, std::max(std::ilogb(exact), -14) + 42), sum = large + exact;
    return float(std::copysign(sum - large, exact));
  }
};

struct Bfloats : Alone<Bfloats> {
  static u32 host(u32 i) {
    using sycl::ext::oneapi::bfloat16;
    bfloat16 tie = sycl::bit_cast<float>(0x3f808000u + (i << 16)), any = int(mix(i)) * 0x1p-9f;
    return Hash() << sycl::bit_cast<u16>(tie) << sycl::bit_cast<u16>(bfloat16(any * tie));
  }
};

int main(int, char **argv) {
  begin(argv[1]);
  emit<Flow>();
  emit<Integers>();
  emit<OddWidths>();
  emit<Layout>();
  emit<Tables>();
  emit<Floats>();
  emit<Library<sycl::half, 5>>(GROUP, ITEMS, 1);
  emit<Library<float, 11>>(GROUP, ITEMS, 1);
  emit<Library<double, 11>>(GROUP, ITEMS, 1);
  emit<Halves>();
  emit<Bfloats>();
}
