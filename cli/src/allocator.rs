//! The memory allocator: mimalloc in a ResourceManager, and the C library's in every other process.
//!
//! The C library's takes a fifth of a busy ResourceManager's time. mimalloc would make a NodeManager five times as large.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;

use mimalloc::MiMalloc;
use rustix::fs::{Mode, OFlags};

struct ByRole;

#[global_allocator]
static ALLOCATOR: ByRole = ByRole;

/// Settled at the first allocation, which is before the arguments can be had in the usual way. It allocates nothing.
fn uses_mimalloc() -> bool {
    static CHOICE: OnceLock<bool> = OnceLock::new();
    *CHOICE.get_or_init(|| {
        let mut line = [0; 4096];
        let file = rustix::fs::open(c"/proc/self/cmdline", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
        let length = file.and_then(|file| rustix::io::read(file, &mut line)).unwrap_or(0);
        is_resource_manager(&line[..length])
    })
}

fn is_resource_manager(command_line: &[u8]) -> bool {
    command_line.split(|byte| *byte == 0).nth(1) == Some(b"rm")
}

// SAFETY: the choice never changes, so each block goes back to the allocator that made it.
unsafe impl GlobalAlloc for ByRole {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { if uses_mimalloc() { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { if uses_mimalloc() { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe {
            if uses_mimalloc() {
                MiMalloc.realloc(block, layout, size)
            } else {
                System.realloc(block, layout, size)
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe {
            if uses_mimalloc() { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_subcommand_counts() {
        let lines: [&[u8]; 4] = [b"steelwool\0rm\0--config\0f\0", b"steelwool\0run\0--\0rm\0", b"rm\0", b""];
        assert_eq!(lines.map(super::is_resource_manager), [true, false, false, false]);
    }
}
