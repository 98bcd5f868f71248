# Constants, an accessor, a copy, a fill and a loop.
image: ../image.bin
spec: { scale: 80 }
buffers:
  x: { type: f32, shape: [1024], fill: 0.5 }
  y: { type: f32, shape: [1024], fill: 1 }
steps:
  - { kernel: Scale, range: [1024], args: [{ accessor: y }] }
  - { kernel: Scale, range: [1024], args: [{ accessor: y }], spec: { scale: 2 } }
  - copy: { from: y, to: x }
  - fill: { buffer: y, value: 0 }
  - repeat: 100
    steps:
      - { kernel: Saxpy, range: [1024], args: [y, 0.1, x] }
  - expect: { buffer: y, value: 1600, rtol: 1e-5 }
