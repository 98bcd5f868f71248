//! Splits work among machines that do not talk to one another.

use std::cmp::Reverse;
use std::str::FromStr;

/// One of several equal parts. The default is the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 0.
    index: usize,
    count: usize,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    /// Reads `I/N`, where `I` counts from 1.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .map(|(index, count)| (index.parse::<u32>(), count.parse::<u32>()));
        match numbers {
            Some((Ok(index @ 1..), Ok(count))) if index <= count => Ok(Self {
                index: index as usize - 1,
                count: count as usize,
            }),
            _ => Err("write it as I/N, with I from 1 to N"),
        }
    }
}

impl Shard {
    /// This part of `items`, in their order. They are dealt heaviest first, back and forth, which
    /// evens out both the parts' counts and their weights.
    pub(super) fn take<T>(self, items: Vec<T>, weight: impl Fn(&T) -> u64) -> Vec<T> {
        let mut by_weight: Vec<usize> = (0..items.len()).collect();
        by_weight.sort_by_key(|&index| Reverse(weight(&items[index])));
        let mut ours = vec![false; items.len()];
        for (rank, index) in by_weight.into_iter().enumerate() {
            let step = rank % (2 * self.count);
            ours[index] = step.min(2 * self.count - 1 - step) == self.index;
        }
        items
            .into_iter()
            .zip(ours)
            .filter_map(|(item, ours)| ours.then_some(item))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_are_disjoint_and_even() {
        let take = |shard: &str| {
            shard
                .parse::<Shard>()
                .unwrap()
                .take((1..=6).collect(), |n| *n)
        };
        assert_eq!(
            [take("1/3"), take("2/3"), take("3/3")],
            [[1, 6], [2, 5], [3, 4]]
        );
    }

    #[test]
    fn a_shard_counts_from_one() {
        assert!(
            ["0/2", "3/2", "1/0", "1", "a/b"]
                .iter()
                .all(|text| text.parse::<Shard>().is_err())
        );
    }
}
