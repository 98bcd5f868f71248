//! The `spirv` stage.
