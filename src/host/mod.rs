//! The `host` stage.
