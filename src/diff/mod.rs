//! The `diff` stage.
