# Device globals keep their values from step to step, and start afresh in each job.
image: ../globals.bin
buffers:
  counter: { type: i32, shape: [1] }
  totals: { type: i32, shape: [4] }
steps:
  - { repeat: 3, steps: [{ kernel: AddToCounter, args: [5] }] }
  - { repeat: 2, steps: [{ kernel: AddToTotals, range: [4], args: [10] }] }
  - { kernel: ReadCounter, args: [counter] }
  - { kernel: ReadTotals, range: [4], args: [totals] }
  - expect: { buffer: counter, value: 15 }
  - expect: { buffer: totals, data: [0, 20, 40, 60] }
