# Two and three dimensions, local memory, structs and eliminated arguments.
image: ../image.bin
buffers:
  matrix: { type: f32, data: [[1, 2, 3], [4, 5, 6]] }
  turned: { type: f32, shape: [3, 2] }
  cube: { type: i32, shape: [2, 2, 3] }
  numbers: { type: i32, shape: [256], fill: iota }
  sums: { type: i32, shape: [4] }
  line: { type: f32, shape: [4] }
  even: { type: i32, shape: [1] }
  odd: { type: i32, shape: [1] }
  constants: { type: i32, shape: [2] }
  weight: { type: f32, shape: [1] }
steps:
  - { kernel: Transpose, range: [2, 3], args: [{ accessor: matrix }, { accessor: turned }] }
  - { kernel: Coordinates, range: [2, 2, 3], args: [cube] }
  - kernel: GroupSum
    range: [256]
    group: [64]
    args: [{ local_accessor: { type: i32, shape: [64] } }, numbers, sums]
  - { kernel: Affine, range: [4], args: [line, [3, 1.5]] }
  - { kernel: EvenDead, args: [_, even, _, 7] }
  - { kernel: OddDead, args: [odd, _, 7, _] }
  - { kernel: ReadConstants, args: [constants, weight], spec: { pair: [3, 1.5] } }
  - expect: { buffer: turned, data: [[1, 4], [2, 5], [3, 6]] }
  - expect: { buffer: cube, data: [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112] }
  - expect: { buffer: sums, data: [2016, 6112, 10208, 14304] }
  - expect: { buffer: line, data: [1.5, 4.5, 7.5, 10.5] }
  - expect: { buffer: even, value: 7 }
  - expect: { buffer: odd, value: -7 }
  - expect: { buffer: constants, data: [42, 3] }
  - expect: { buffer: weight, value: 1.5 }
