# One kernel, and a check of its result.
image: ../image.bin
buffers:
  x: { type: f32, shape: [8], fill: iota }
  y: { type: f32, shape: [8], fill: 1 }
steps:
  - { kernel: Saxpy, range: [8], args: [y, 2.0, x] }
  - print: y
  - expect: { buffer: y, data: [1, 3, 5, 7, 9, 11, 13, 15] }
