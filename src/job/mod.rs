//! The `job` stage.
