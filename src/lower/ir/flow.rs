//! The order of a kernel's blocks, and which dominate which.

use super::{BlockId, ENTRY, Kernel};

impl Kernel {
    /// The blocks that can run, in reverse postorder: each comes after those that dominate it.
    pub fn block_order(&self) -> Vec<BlockId> {
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::new();
        let mut path = vec![(ENTRY, self[ENTRY].exit.edges().iter())];
        while let Some((block, edges)) = path.last_mut() {
            match edges.next_back() {
                Some(edge) if std::mem::replace(&mut seen[edge.to.index()], true) => {}
                Some(edge) => path.push((edge.to, self[edge.to].exit.edges().iter())),
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }
}

/// The control flow of the blocks that can run.
pub struct Flow {
    pub order: Vec<BlockId>,
    nodes: Vec<Node>,
}

#[derive(Clone, Default)]
struct Node {
    position: usize,
    /// One for each edge that leads here.
    sources: Vec<BlockId>,
    dominator: Option<BlockId>,
    dominated: Vec<BlockId>,
    /// Its subtree's positions in a preorder walk of the dominator tree.
    subtree: std::ops::Range<usize>,
}

impl Flow {
    pub fn of(kernel: &Kernel) -> Self {
        let order = kernel.block_order();
        let mut nodes = vec![Node::default(); kernel.blocks.len()];
        for (position, &block) in order.iter().enumerate() {
            nodes[block.index()].position = position;
            for edge in kernel[block].exit.edges() {
                nodes[edge.to.index()].sources.push(block);
            }
        }
        let mut flow = Self { order, nodes };
        flow.find_dominators();
        flow.number_subtrees();
        flow
    }

    /// The iteration of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        self.nodes[ENTRY.index()].dominator = Some(ENTRY);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let sources = self.sources(block).iter().rev().copied();
                let known = sources.filter(|source| self.nodes[source.index()].dominator.is_some());
                let found = known.reduce(|a, b| self.common_dominator(a, b));
                changed |=
                    std::mem::replace(&mut self.nodes[block.index()].dominator, found) != found;
            }
        }
    }

    fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if self.position(a) > self.position(b) {
                &mut a
            } else {
                &mut b
            };
            *later = self.dominator(*later);
        }
        a
    }

    fn number_subtrees(&mut self) {
        let mut sizes = vec![1; self.nodes.len()];
        for &block in self.order[1..].iter().rev() {
            sizes[self.dominator(block).index()] += sizes[block.index()];
        }
        self.nodes[ENTRY.index()].subtree = 0..sizes[ENTRY.index()];
        for &block in &self.order[1..] {
            let parent = self.dominator(block).index();
            let start = match self.nodes[parent].dominated.last() {
                Some(sibling) => self.nodes[sibling.index()].subtree.end,
                None => self.nodes[parent].subtree.start + 1,
            };
            self.nodes[parent].dominated.push(block);
            self.nodes[block.index()].subtree = start..start + sizes[block.index()];
        }
    }

    /// Where the block stands in [`Self::order`].
    pub fn position(&self, block: BlockId) -> usize {
        self.nodes[block.index()].position
    }

    pub fn sources(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block.index()].sources
    }

    /// The nearest other block that every path to `block` passes.
    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.nodes[block.index()].dominator.unwrap_or(ENTRY)
    }

    /// The blocks whose nearest dominator is `block`, in order.
    pub fn dominated(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block.index()].dominated
    }

    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.nodes[a.index()]
            .subtree
            .contains(&self.nodes[b.index()].subtree.start)
    }

    /// The blocks at which a cycle with several entries closes.
    pub fn irreducible_entries(&self) -> impl Iterator<Item = BlockId> {
        self.order.iter().copied().filter(|&block| {
            let closes = |source: &BlockId| self.position(*source) >= self.position(block);
            self.sources(block)
                .iter()
                .any(|source| closes(source) && !self.dominates(block, *source))
        })
    }

    /// For each block, false if it is sure to run at most once.
    pub fn may_repeat(&self) -> Vec<bool> {
        // A cycle through a block has an edge back from it or a later one, to it or an earlier one.
        let mut repeats = vec![false; self.nodes.len()];
        let mut reach = 0;
        for (position, &block) in self.order.iter().enumerate() {
            let ends = self
                .sources(block)
                .iter()
                .map(|source| self.position(*source) + 1);
            reach = ends.fold(reach, usize::max);
            repeats[block.index()] = reach > position;
        }
        repeats
    }
}
