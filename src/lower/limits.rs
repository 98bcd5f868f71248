//! The sizes past which a kernel is refused.

use super::error::{Error, Result};

/// A bound on something that a small module could make enormous.
pub struct Limit {
    what: &'static str,
    most: usize,
}

pub const INSTRUCTIONS: Limit = Limit {
    what: "instructions once calls are inlined",
    most: 4_000_000,
};
pub const NESTING: Limit = Limit {
    what: "levels of nested calls, types or constants",
    most: 128,
};
pub const LEAVES: Limit = Limit {
    what: "scalars in one value",
    most: 1 << 16,
};
pub const VARIABLE_BYTES: Limit = Limit {
    what: "bytes in one variable",
    most: 1 << 30,
};
pub const TABLE_BYTES: Limit = Limit {
    what: "bytes of initial data in one variable",
    most: 1 << 26,
};

impl Limit {
    pub fn check(&self, count: impl TryInto<usize>) -> Result<()> {
        match count.try_into() {
            Ok(count) if count <= self.most => Ok(()),
            _ => Err(Error::TooLarge {
                what: self.what,
                limit: self.most,
            }),
        }
    }
}
