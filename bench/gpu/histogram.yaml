image: kernels.so
buffers:
  a: { type: u32, shape: [67108864] }
  out: { type: u32, shape: [256] }
  sums: { type: u32, shape: [16] }
steps:
  - { kernel: "Pattern<unsigned int>", range: [67108864], group: [256], args: [a, 1, 1] }
  - { kernel: Histogram, range: [1048576], group: [256], args: [out, a, 67108864, { local_accessor: { type: u32, shape: [256] } }] }
  - { kernel: "Digest<unsigned int>", range: [16], group: [16], args: [sums, out, 256] }
  - expect: { buffer: sums, data: [67111201, 67115701, 67103204, 67102973, 67103361, 67117952, 67102418, 67107397, 67099186, 67110608, 67113332, 67109405, 67110088, 67118216, 67105305, 67112539] }
