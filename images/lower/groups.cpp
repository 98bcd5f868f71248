// Generic pointers, atomics, and what groups and sub-groups do together.
#include "harness.hpp"

using sycl::access::address_space, sycl::access::decorated;

constexpr u32 SQUARES[] = {0, 1, 4, 9};

// One pointer is global, local, private or into a table, as decided at run time.
struct Pointers {
  static u32 device(Item item, u32 *out) {
    u32 i = item.get_global_id(0), own = 0;
    u32 *places[] = {out + i, shared<u32[GROUP]>(item) + i % GROUP, &own};
    for (u32 k = 0; k < 3; ++k)
      *places[(i + k) % 3] = i + k;
    u32 *chosen = places[mix(i) % 3];
    *chosen += 1000;
    const u32 *read = i % 4 ? chosen : SQUARES + i / 4 % 4;
    bool is_local = sycl::ext::oneapi::experimental::dynamic_address_cast<address_space::local_space>(chosen).get_raw();
    return Hash() << *read << own << is_local << (chosen == &own);
  }
  static u32 host(u32 i) {
    auto held = [&](u32 place) { return i + (place + 3 - i % 3) % 3 + (place == mix(i) % 3 ? 1000 : 0); };
    return Hash() << (i % 4 ? held(mix(i) % 3) : SQUARES[i / 4 % 4]) << held(2) << (mix(i) % 3 == 1) << (mix(i) % 3 == 2);
  }
};

struct Totals {
  u64 sum, most;
  double exact;
  float weight, least;
  int lowest;
  u32 bits, turns;
};

struct Atomics {
  template <typename T, sycl::memory_order Order = sycl::memory_order::relaxed>
  static auto atomic(T &value) { return sycl::atomic_ref<T, Order, sycl::memory_scope::work_group>(value); }

  static u32 digest(Totals all) {
    return Hash() << all.sum << all.most << u64(all.exact) << u32(all.weight) << int(all.least) << all.lowest << all.bits << all.turns;
  }

  static u32 device(Item item, u32 *out) {
    u32 i = item.get_global_id(0);
    // The first group counts in local memory, and the second in its part of the output.
    Totals &all = i < GROUP ? shared<Totals>(item) : *reinterpret_cast<Totals *>(out + GROUP);
    if (item.get_group().leader())
      all = {};
    sycl::group_barrier(item.get_group());
    atomic(all.sum) -= wide(i);
    atomic<u64, sycl::memory_order::acq_rel>(all.most).fetch_max(wide(i));
    atomic(all.exact) += mix(i);
    atomic<float, sycl::memory_order::seq_cst>(all.weight) += i;
    atomic(all.least).fetch_min(-float(mix(i) % 999));
    atomic(all.lowest).fetch_min(mix(i));
    atomic(all.bits) ^= mix(i);
    for (u32 seen = atomic(all.turns).load(); !atomic(all.turns).compare_exchange_strong(seen, seen * 3 + 1);)
      ;
    sycl::group_barrier(item.get_group());
    u32 result = digest(all);
    sycl::group_barrier(item.get_group());
    return result;
  }

  static u32 host(u32 item) {
    Totals all{};
    for (u32 i = item / GROUP * GROUP, end = i + GROUP; i < end; ++i)
      all = {all.sum - wide(i), std::max(all.most, wide(i)), all.exact + mix(i), all.weight + i,
             std::min(all.least, -float(mix(i) % 999)), std::min(all.lowest, int(mix(i))), all.bits ^ mix(i), all.turns * 3 + 1};
    return digest(all);
  }
};

// The members of a real group, as the host imagines them.
struct Members {
  u32 first, count, own;
  Members(u32 i, u32 width, u32 group) : first(i - i % group % width), own(i - first) {
    count = std::min(width, group - first % group);
  }
  template <typename Value, typename Op> auto fold(u32 end, Value value, Op op) const {
    auto total = sycl::known_identity_v<Op, decltype(value(0))>;
    for (u32 member = 0; member < end; ++member)
      total = op(total, value(first + member));
    return total;
  }
};

template <typename Visit> void each_fold(Visit visit) {
  visit([](u32 i) { return mix(i); }, sycl::plus<u32>());
  visit([](u32 i) { return int8_t(mix(i)); }, sycl::minimum<int8_t>());
  visit([](u32 i) { return int64_t(wide(i)); }, sycl::maximum<int64_t>());
  visit([](u32 i) { return float(mix(i) % 99); }, sycl::plus<float>());
  visit([](u32 i) { return wide(i) | 1; }, sycl::multiplies<u64>());
  visit([](u32 i) { return u16(mix(i)); }, sycl::bit_xor<u16>());
}

template <typename Group> u32 collectives(Group group, u32 i) {
  Hash hash;
  each_fold([&](auto value, auto op) {
    hash << sycl::reduce_over_group(group, value(i), op) << sycl::inclusive_scan_over_group(group, value(i), op);
    hash << sycl::exclusive_scan_over_group(group, value(i), op);
  });
  hash << sycl::any_of_group(group, i == 50) << sycl::all_of_group(group, i != 9);
  return hash << sycl::group_broadcast(group, wide(i), 2);
}

inline u32 collectives(Members members) {
  Hash hash;
  each_fold([&](auto value, auto op) {
    for (u32 end : {members.count, members.own + 1, members.own})
      hash << members.fold(end, value, op);
  });
  return hash << (50 - members.first < members.count) << (9 - members.first >= members.count) << wide(members.first + 2);
}

template <u32 Size> struct WorkGroups {
  static u32 device(Item item, u32 *) { return collectives(item.get_group(), item.get_global_id(0)); }
  static u32 host(u32 i) { return collectives(Members(i, Size, Size)); }
};

template <u32 Width, u32 Size> struct SubGroups {
  static u32 device(Item item, u32 *) {
    auto group = item.get_sub_group();
    u32 i = item.get_global_id(0), lane = group.get_local_id(), count = group.get_local_range()[0], votes;
    sycl::ext::oneapi::group_ballot(group, mix(i) & 1).extract_bits(votes);
    u32 left = sycl::shift_group_left(group, i, 1), right = sycl::shift_group_right(group, i, 2);
    Hash hash;
    hash << collectives(group, i) << lane << count << group.get_group_linear_id() << group.get_group_linear_range();
    hash << sycl::select_from_group(group, wide(i), mix(i) % count) << sycl::permute_group_by_xor(group, u8(i), 3);
    return hash << votes << (lane + 1 < count ? left : 0) << (lane >= 2 ? right : 0);
  }
  static u32 host(u32 i) {
    Members members(i, Width, Size);
    auto [first, count, lane] = members;
    u32 votes = members.fold(count, [&](u32 other) { return (mix(other) & 1) << (other - members.first); }, sycl::plus<u32>());
    Hash hash;
    hash << collectives(members) << lane << count << i % Size / Width << (Size + Width - 1) / Width;
    hash << wide(first + mix(i) % count) << u8(first + (lane ^ 3));
    return hash << votes << (lane + 1 < count ? i + 1 : 0) << (lane >= 2 ? i - 2 : 0);
  }
};

// Sub-groups take different paths, and meet at a barrier of the work-group.
struct Diverging {
  static u32 device(Item item, u32 *) {
    auto group = item.get_sub_group();
    u32 value = item.get_global_id(0), *seen = shared<u32[GROUP]>(item);
    for (u32 turn = 0; turn < group.get_group_linear_id(); ++turn)
      value = mix(value + sycl::permute_group_by_xor(group, value, 1));
    seen[item.get_local_id(0)] = value;
    sycl::group_barrier(item.get_group());
    value = seen[GROUP - 1 - item.get_local_id(0)];
    return group.get_group_linear_id() % 2 ? sycl::group_broadcast(group, value, 0) : value;
  }
  static u32 host(u32 i) {
    u32 local = i % GROUP, other = GROUP - 1 - (local / 8 % 2 ? local / 8 * 8 : local), value = i - local + other;
    for (u32 turn = 0; turn < other / 8; ++turn)
      value = mix(value + (turn ? value : value ^ 1));
    return value;
  }
};

// A collective of the work-group, after sub-groups have each taken their own time.
struct Both {
  static u32 device(Item item, u32 *) {
    u32 value = item.get_local_id(0);
    for (u32 turn = 0; turn < item.get_local_id(0) / 2 % 3; ++turn)
      value = sycl::permute_group_by_xor(item.get_sub_group(), value, 1);
    return sycl::inclusive_scan_over_group(item.get_group(), value, sycl::plus<u32>());
  }
  static u32 host(u32 i) { return (i % GROUP ^ (i % GROUP / 2 % 3 == 1)) + (i % GROUP ? host(i - 1) : 0); }
};

// Right at any sub-group size, so it requires none.
struct AnyWidth {
  static u32 device(Item item, u32 *) {
    auto group = item.get_sub_group();
    u32 i = item.get_global_id(0), first = sycl::group_broadcast(group, i, 0);
    return first + sycl::exclusive_scan_over_group(group, 1u, sycl::plus<u32>()) * 2 - group.get_local_linear_id();
  }
  static u32 host(u32 i) { return i; }
};

// A block is rows of one element for each lane.
struct Blocks {
  static u32 device(Item item, u32 *out) {
    auto group = item.get_sub_group();
    auto at = [&](u32 index) { return sycl::address_space_cast<address_space::global_space, decorated::yes>(out + index); };
    u32 i = item.get_global_id(0);
    group.store(at(i / 16 * 16), mix(i));
    sycl::group_barrier(item.get_group());
    sycl::uint2 rows = group.load<2>(at(i / 32 * 32));
    sycl::group_barrier(item.get_group());
    return rows[0] * 3 + rows[1];
  }
  static u32 host(u32 i) { return mix(i & ~16) * 3 + mix(i | 16); }
};

struct AsyncCopy {
  static u32 device(Item item, u32 *out) {
    u32 i = item.get_global_id(0), *copy = shared<u32[GROUP]>(item);
    out[i] = mix(i);
    sycl::group_barrier(item.get_group());
    auto to = sycl::address_space_cast<address_space::local_space, decorated::yes>(copy);
    auto from = sycl::address_space_cast<address_space::global_space, decorated::yes>(out + i / GROUP * GROUP);
    item.async_work_group_copy(to, from, GROUP / 2, 2).wait();
    return copy[i % (GROUP / 2)];
  }
  static u32 host(u32 i) { return mix(i / GROUP * GROUP + i % (GROUP / 2) * 2); }
};

// The compiler gives the group's own loop to one work-item, with a barrier after each statement.
struct Hierarchical {
  u32 *out;
  void operator()(sycl::group<1> group) const {
    u32 values[GROUP], total = 0, *results = out;
    group.parallel_for_work_item([&](sycl::h_item<1> item) { values[item.get_local_id(0)] = mix(item.get_global_id(0)); });
    for (u32 k = 0; k < GROUP; ++k)
      total += values[k];
    group.parallel_for_work_item([&](sycl::h_item<1> item) { results[item.get_global_id(0)] = total ^ values[item.get_local_id(0)]; });
  }
  static u32 host(u32 i) {
    u32 total = 0;
    for (u32 k = 0; k < GROUP; ++k)
      total += mix(i / GROUP * GROUP + k);
    return total ^ mix(i);
  }
};

// Neighbours share a word, which an atomic operation on one of them must leave alone.
struct HalfAtomics {
  static u32 device(Item item, u32 *) {
    u32 me = item.get_local_id(0);
    sycl::half *sums = shared<sycl::half[GROUP]>(item);
    sums[me] = me;
    sycl::group_barrier(item.get_group());
    Atomics::atomic(sums[me % 3]) += sycl::half(0.5f);
    sycl::group_barrier(item.get_group());
    return float(sums[me]) * 2;
  }
  static u32 host(u32 i) { return i % GROUP * 2 + (i % GROUP < 3 ? (GROUP + 2 - i % GROUP) / 3 : 0); }
};

// Loops over global memory of every length from 0, which a GPU takes several turns at a time.
struct Strides {
  static u32 device(Item item, u32 *out) {
    u32 me = item.get_local_id(0), *row = out + item.get_group(0) * GROUP;
    row[me] = mix(me);
    sycl::group_barrier(item.get_group());
    u32 result = walk(me, [=](u32 k) { return row[k]; });
    sycl::group_barrier(item.get_group());
    return result;
  }
  static u32 host(u32 i) { return walk(i % GROUP, mix); }
  template <typename Read> static u32 walk(u32 end, Read read) {
    u32 state = 0;
    for (u32 k = 0; k < end; k += end % 2 + 1)
      state = state * 31 + read(k);
    for (int low = 0, high = end; low < high; ++low, --high)
      state = (state ^ read(low)) * read(high);
    return state;
  }
};

template <u32 Width, u32 Size = GROUP> void emit_sub_groups() {
  emit<SubGroups<Width, Size>, RunAt<SubGroups<Width, Size>, Width>>(Size, Size == GROUP ? ITEMS : Size);
}

int main(int, char **argv) {
  begin(argv[1], {ITEMS, 96});
  emit<Pointers>();
  emit<Atomics>();
  emit<WorkGroups<GROUP>>();
  emit<WorkGroups<96>>(96, 96);
  emit_sub_groups<8>();
  emit_sub_groups<32>();
  emit_sub_groups<16, 96>();
  emit_sub_groups<32, 96>();
  emit<Diverging, RunAt<Diverging, 8>>();
  emit<AnyWidth>();
  // Narrower than any that Intel's CPU driver has.
  emit<Both, RunAt<Both, 2>>();
  emit<Blocks, RunAt<Blocks, 16>>(96, 96);
  emit<AsyncCopy>();
  emit<Hierarchical, Hierarchical>();
  emit<HalfAtomics>();
  emit<Strides>();
}
