//! Ranges of bytes: where two copies of memory differ, and what is left of one range without another.

use std::ops::Range;

use super::space::ADDRESS;

/// Differences closer than this make one span.
const GAP: usize = 1024;
/// More spans than this make one, so that scattered writes do not flood the job.
const MAX_SPANS: usize = 16;

pub(super) type Span = Range<usize>;

/// Where `old` and `new` differ, in whole words so that no element is split.
pub(super) fn differences(old: &[u8], new: &[u8]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    let blocks = old.chunks(GAP).zip(new.chunks(GAP)).enumerate();
    for (index, (old, new)) in blocks.filter(|(_, (old, new))| old != new) {
        let mut words = old
            .chunks(ADDRESS)
            .zip(new.chunks(ADDRESS))
            .enumerate()
            .filter(|(_, (old, new))| old != new);
        let first = words.next().map_or(0, |(word, _)| word);
        let last = words.next_back().map_or(first, |(word, _)| word);
        let span = index * GAP + first * ADDRESS..index * GAP + old.len().min((last + 1) * ADDRESS);
        match spans.last_mut() {
            Some(previous) if span.start - previous.end < GAP => previous.end = span.end,
            _ => spans.push(span),
        }
    }
    if spans.len() > MAX_SPANS {
        hull(&spans).into_iter().collect()
    } else {
        spans
    }
}

/// The one span that covers all of `spans`, which are in order.
pub(super) fn hull(spans: &[Span]) -> Option<Span> {
    Some(spans.first()?.start..spans.last()?.end)
}

pub(super) fn overlap(a: &Span, b: &Span) -> Option<Span> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

/// The parts of `span` outside `holes`, which are in order.
pub(super) fn without(span: &Span, holes: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut parts = Vec::new();
    let mut start = span.start;
    for hole in holes.into_iter().filter_map(|hole| overlap(span, &hole)) {
        parts.push(start..hole.start);
        start = start.max(hole.end);
    }
    parts.push(start..span.end);
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed_at(len: usize, places: impl IntoIterator<Item = usize>) -> Vec<Span> {
        let mut new = vec![0; len];
        places.into_iter().for_each(|at| new[at] = 1);
        differences(&vec![0; len], &new)
    }

    #[test]
    fn near_differences_merge_and_far_ones_do_not() {
        assert_eq!(changed_at(5003, [9, 1030, 5002]), [8..1032, 5000..5003]);
        assert_eq!(changed_at(5003, []), []);
        assert_eq!(changed_at(1 << 20, (0..100).map(|n| 4096 * n)).len(), 1);
    }

    #[test]
    fn holes_split_a_span() {
        assert_eq!(without(&(4..40), [0..8, 16..24, 24..32]), [8..16, 32..40]);
    }
}
