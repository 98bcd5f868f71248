//! The `schedule` stage.
