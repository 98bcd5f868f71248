//! The `opencl` stage.
