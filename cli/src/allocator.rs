//! The memory allocator. Under load the C library's takes a quarter of a ResourceManager's time.

use mimalloc::MiMalloc;
use mimalloc::sys::{mi_option_allow_thp, mi_option_arena_reserve};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const FIRST_ARENA_KIB: std::ffi::c_long = 32 * 1024;

/// Call it before anything is allocated. Huge pages would multiply the size of a NodeManager and of each keeper.
///
/// The crate's `no_thp` would turn them off for containers too, since its setting is inherited.
pub(crate) fn start_small() {
    mimalloc::option_set(mi_option_allow_thp, 0);
    mimalloc::option_set(mi_option_arena_reserve, FIRST_ARENA_KIB);
}

/// For what is allocated beyond the first arena.
pub(crate) fn allow_huge_pages() {
    mimalloc::option_set(mi_option_allow_thp, 1);
}
