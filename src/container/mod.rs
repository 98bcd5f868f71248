//! The `container` stage.
