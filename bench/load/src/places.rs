//! Where the imitation nodes are. Each has a loopback address of its own, at which nothing listens.

use std::net::Ipv4Addr;

const FIRST: u32 = Ipv4Addr::new(127, 1, 0, 0).to_bits();
const NODES_PER_RACK: u32 = 40;
pub(crate) const PORT: u16 = 1;

pub(crate) fn host(node: u32) -> String {
    Ipv4Addr::from_bits(FIRST.saturating_add(node)).to_string()
}

pub(crate) fn rack(node: u32) -> String {
    format!("/rack{}", node / NODES_PER_RACK)
}

pub(crate) fn node_at(host: &[u8]) -> Option<u32> {
    str::from_utf8(host).ok()?.parse::<Ipv4Addr>().ok()?.to_bits().checked_sub(FIRST)
}

pub(crate) fn share_a_rack(one: u32, other: u32) -> bool {
    one / NODES_PER_RACK == other / NODES_PER_RACK
}
