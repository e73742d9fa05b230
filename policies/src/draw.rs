//! Choices that look like chance and follow from their inputs.

/// A point below `total`. Multiples of the golden ratio spread consecutive turns evenly.
pub(crate) fn point(turn: u64, total: u128) -> u128 {
    const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
    total.saturating_mul(u128::from(turn.wrapping_mul(GOLDEN) >> 32)) >> 32
}

/// Each item's chance is in proportion to its weight.
pub(crate) fn by_weight<T>(turn: u64, items: &[T], weight: impl Fn(&T) -> u64) -> Option<&T> {
    let point = point(turn, items.iter().map(|item| u128::from(weight(item))).sum());
    let mut reached = 0;
    items.iter().find(|item| {
        reached += u128::from(weight(item));
        point < reached
    })
}

/// For rendezvous hashing: whoever scores highest with a key has it, so one that leaves moves only its own keys.
///
/// Queues keep their homes across versions only while this stays as it is. It is FNV-1a with SplitMix64's finish.
pub(crate) fn score(key: &str, candidate: &str) -> u64 {
    let bytes = key.bytes().chain([0]).chain(candidate.bytes());
    let hash = bytes.fold(0xCBF2_9CE4_8422_2325, |hash: u64, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3)
    });
    let hash = (hash ^ (hash >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let hash = (hash ^ (hash >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    hash ^ (hash >> 31)
}
