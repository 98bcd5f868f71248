//! The limits past which input is refused.
