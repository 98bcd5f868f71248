//! Opens the files that a command names, and picks kernels from them.
