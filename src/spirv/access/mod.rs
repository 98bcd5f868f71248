//! Proves which memory a kernel only reads.

mod flow;
mod values;

use self::flow::Flow;
use self::values::{ELSEWHERE, GLOBALS};
use super::signature::MAX_PARTS;
use super::{Module, Result};

/// What a kernel can do to memory. Each answer errs towards more access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// For each parameter, whether the kernel provably writes nothing through it, or through the
    /// addresses inside it.
    pub read_only: Vec<bool>,
    /// Whether it may use an address that it found in a buffer, a global or an integer.
    pub loads_pointers: bool,
    /// Whether it may write through such an address.
    pub writes_indirectly: bool,
    /// Whether it may leave the address of a parameter's memory in a buffer or a global.
    pub stores_pointers: bool,
    /// Whether it may write a variable in global memory.
    pub writes_globals: bool,
}

impl Module {
    /// What `kernel` can do to memory.
    pub fn access(&self, kernel: &str) -> Result<Access> {
        let entry = self.kernel_function(kernel)?;
        let (mut flow, mut budget) = (Flow::new(self), MAX_PARTS);
        let parameters = entry
            .parameters()
            .map(|parameter| flow.bind(parameter, &mut budget));
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        flow.run(entry);
        let written = flow.written | flow.escaped;
        Ok(Access {
            read_only: parameters
                .iter()
                .map(|regions| regions & written == 0)
                .collect(),
            loads_pointers: (flow.read | flow.written) & ELSEWHERE != 0,
            writes_indirectly: flow.written & ELSEWHERE != 0,
            stores_pointers: flow.escaped != 0,
            writes_globals: flow.written & GLOBALS != 0,
        })
    }
}
