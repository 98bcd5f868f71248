# Kernels that call functions from another file and from the bfloat16 library.
image: [../importer.bin, ../libexporter.so, ../numeric.bin]
buffers:
  numbers: { type: i32, data: [1, 2, 3] }
  short: { type: bf16, shape: [16], fill: 1.5 }
  cubes: { type: f32, data: [8, 27] }
steps:
  - { kernel: Triple, range: [3], args: [numbers] }
  - { kernel: Bfloat16, range: [16], args: [short, 3] }
  - { kernel: CubeRoot, range: [2], args: [cubes] }
  - expect: { buffer: numbers, data: [3, 6, 9] }
  - expect: { buffer: short, value: 4.5 }
  - expect: { buffer: cubes, data: [2, 3], ulp: 2 }
