//! The `cache` stage.
