//! The `record` stage.
