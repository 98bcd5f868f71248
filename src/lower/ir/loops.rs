//! Finds a kernel's natural loops.

use super::{BlockId, Flow};

/// Each loop is named by its header.
pub struct Loops {
    /// By block: the innermost loop that holds it.
    innermost: Vec<Option<BlockId>>,
    /// By header: the loop around its own.
    outer: Vec<Option<BlockId>>,
}

impl Loops {
    pub fn of(flow: &Flow, blocks: usize) -> Self {
        let mut loops = Self {
            innermost: vec![None; blocks],
            outer: vec![None; blocks],
        };
        for &header in flow.order.iter().rev() {
            let latches = flow
                .sources(header)
                .iter()
                .filter(|source| flow.dominates(header, **source));
            let mut pending: Vec<_> = latches.copied().collect();
            if !pending.is_empty() {
                loops.innermost[header.index()] = Some(header);
            }
            while let Some(block) = pending.pop() {
                match loops.around(block).last() {
                    Some(known) if known == header => {}
                    Some(inner) => {
                        loops.outer[inner.index()] = Some(header);
                        pending.extend(flow.sources(inner));
                    }
                    None => {
                        loops.innermost[block.index()] = Some(header);
                        pending.extend(flow.sources(block));
                    }
                }
            }
        }
        loops
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.innermost[block.index()] == Some(block)
    }

    /// The loops that hold `block`, from the innermost out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost[block.index()], |header| {
            self.outer[header.index()]
        })
    }

    /// The outermost loop that a path from `from` to `to` leaves.
    pub fn left_between(&self, from: BlockId, to: BlockId) -> Option<BlockId> {
        self.around(from)
            .take_while(|header| !self.around(to).any(|other| other == *header))
            .last()
    }
}
