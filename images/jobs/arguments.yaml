# Every kind of value, ranged accessors, work-group memory and required sizes.
image: ../arguments.bin
buffers:
  scalars: { type: i64, shape: [10] }
  halves: { type: f16, data: [1, 2.5] }
  doubled: { type: f32, shape: [4] }
  table: { type: f32, shape: [4] }
  sums: { type: f32, shape: [2] }
  found: { type: i32, shape: [1] }
  window: { type: i32, shape: [3, 4] }
  ids: { type: i32, shape: [6] }
  reversed: { type: i32, shape: [8], fill: iota }
  scratched: { type: i32, shape: [8], fill: iota }
  grid: { type: i32, shape: [2, 8] }
  constants: { type: f32, shape: [6] }
steps:
  - { kernel: Scalars, args: [scalars, true, -1, 255, -2, 65535, -3, 4294967295, -4, 5, 1.5] }
  - { kernel: Half, range: [2], args: [halves, 0.5] }
  - { kernel: Vector, args: [doubled, [1, 2, 3, 4]] }
  - { kernel: Array, range: [4], args: [table, [5, 6, 7, 8]] }
  - { kernel: NestedStruct, args: [sums, [1, 2, 3, 0.5, 0.25, true]] }
  - { kernel: Nullable, args: [found, null] }
  - { kernel: Window, range: [2, 2], args: [{ accessor: window, range: [2, 2], offset: [1, 1] }] }
  - { kernel: GlobalOffset, range: [4], group: [2], offset: [2], args: [ids] }
  - { kernel: GroupMemory, range: [8], group: [4], args: [reversed, { local: 16 }] }
  - { kernel: Scratch, range: [8], group: [4], args: [scratched], scratch: 16 }
  - { kernel: RequiredGroup, range: [2, 8], args: [grid] }
  - kernel: Constants
    args: [constants]
    spec: { padded: [4, 5, 6], flag: false, ratio: 0.75 }
  - expect: { buffer: scalars, data: [1, -1, 255, -2, 65535, -3, 4294967295, -4, 5, 3] }
  - expect: { buffer: halves, data: [0.5, 1.25] }
  - expect: { buffer: doubled, data: [2, 4, 6, 8] }
  - expect: { buffer: table, data: [5, 6, 7, 8] }
  - expect: { buffer: sums, data: [6, 0.75] }
  - expect: { buffer: found, value: -1 }
  - expect: { buffer: window, data: [[0, 0, 0, 0], [0, 4, 4, 0], [0, 4, 4, 0]] }
  - expect: { buffer: ids, data: [0, 0, 2, 3, 4, 5] }
  - expect: { buffer: reversed, data: [3, 2, 1, 0, 7, 6, 5, 4] }
  - expect: { buffer: scratched, data: [3, 2, 1, 0, 7, 6, 5, 4] }
  - expect: { buffer: grid, data: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] }
  - expect: { buffer: constants, data: [97, 4, 5, 6, 0, 0.75] }
