//! Decides which kernel of the new build is which of the old.

use std::collections::VecDeque;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::survey::Item;

pub(super) struct Pairs<'a> {
    pub both: Vec<(&'a Item<'a>, &'a Item<'a>)>,
    pub removed: Vec<&'a Item<'a>>,
    pub added: Vec<&'a Item<'a>>,
}

/// Equal bodies pair before equal symbols, since a new lambda renumbers those after it.
pub(super) fn pair<'a>(old: &'a [Item], new: &'a [Item]) -> Pairs<'a> {
    let mut pairs = Pairs {
        both: Vec::new(),
        removed: old.iter().collect(),
        added: new.iter().collect(),
    };
    pairs.pair_by(|item| (item.symbol, &item.facts));
    pairs.pair_by(|item| (item.family(), &item.facts));
    pairs.pair_by(|item| &item.facts);
    pairs.pair_by(|item| (item.symbol, item.facts.code));
    pairs.pair_by(|item| item.facts.code);
    pairs.pair_by(|item| item.symbol);
    pairs.both.sort_by_key(|(_, new)| new.symbol);
    pairs
}

impl<'a> Pairs<'a> {
    /// Pairs, in order, those still unpaired that have equal keys.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&'a Item<'a>) -> K) {
        let mut waiting: FxHashMap<K, VecDeque<usize>> = FxHashMap::default();
        for (position, old) in self.removed.iter().enumerate() {
            waiting.entry(key(old)).or_default().push_back(position);
        }
        let mut unpaired: Vec<_> = self.removed.drain(..).map(Some).collect();
        self.added.retain(|&new| {
            let position = waiting.get_mut(&key(new)).and_then(VecDeque::pop_front);
            let old = position.and_then(|position| unpaired[position].take());
            self.both.extend(old.map(|old| (old, new)));
            old.is_none()
        });
        self.removed.extend(unpaired.into_iter().flatten());
    }
}
