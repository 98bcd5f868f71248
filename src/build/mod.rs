//! The `build` stage.
