# Device addresses inside a struct and inside a buffer, and a pointer with an offset.
image: ../arguments.bin
buffers:
  first: { type: i32, data: [1, 2, 3, 4] }
  second: { type: i32, shape: [4] }
  rows: { type: u64, shape: [2], pointers: [{ at: 0, buffer: first }, { at: 8, buffer: second }] }
  found: { type: i32, shape: [1] }
steps:
  - { kernel: PointerInStruct, range: [4], args: [[3, first]] }
  - { kernel: PointerInBuffer, range: [4], args: [rows] }
  - { kernel: Nullable, args: [found, { pointer: second, offset: 4 }] }
  - expect: { buffer: second, data: [3, 5, 7, 5] }
  - expect: { buffer: found, value: 5 }
