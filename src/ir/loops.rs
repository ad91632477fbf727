//! The loops of a graph.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Block, Layout};

/// The blocks from which a jump goes back to one header. Where a cycle has several ways in, there is no loop.
pub struct Loop {
    pub header: Block,
    pub latches: Vec<Block>,
    /// In no order.
    pub blocks: Vec<Block>,
}

impl Layout {
    /// Outer loops come before those inside them.
    pub fn loops(&self) -> Vec<Loop> {
        let mut rank = SecondaryMap::<Block, usize>::new();
        self.order.iter().enumerate().for_each(|(index, &block)| rank[block] = index);
        let find = |&header: &Block| {
            let latches: Vec<Block> =
                self.predecessors[header].iter().copied().filter(|&from| rank[from] >= rank[header]).collect();
            latches.first()?;
            let (mut blocks, mut seen, mut pending) = (vec![header], EntitySet::new(), latches.clone());
            seen.insert(header);
            while let Some(block) = pending.pop() {
                (rank[block] >= rank[header]).then_some(())?;
                if seen.insert(block) {
                    blocks.push(block);
                    pending.extend(&self.predecessors[block]);
                }
            }
            Some(Loop { header, latches, blocks })
        };
        self.order.iter().filter_map(find).collect()
    }

    /// How many loops each block is in.
    pub fn depths(&self) -> SecondaryMap<Block, u32> {
        let mut depths = SecondaryMap::new();
        self.loops().iter().flat_map(|found| &found.blocks).for_each(|&block| depths[block] += 1);
        depths
    }
}
