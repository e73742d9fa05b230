//! Deletion in two steps: a rename, which is quick and atomic, and a sweep that nothing waits for.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{Mutex, Notify};

use crate::folders::list;
use crate::runner::blocking;

pub(crate) struct Trash {
    folder: PathBuf,
    next: AtomicU64,
    filled: Notify,
    emptying: Mutex<()>,
}

impl Trash {
    pub(super) fn new(folder: PathBuf) -> Self {
        // Past any number that an earlier NodeManager reached.
        let next = steelwool_daemon::now().0.saturating_mul(1000);
        Self { folder, next: next.into(), filled: Notify::new(), emptying: Mutex::new(()) }
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Does nothing if `path` does not exist.
    pub(crate) fn discard(&self, path: &Path) {
        let bin = self.folder.join(self.next.fetch_add(1, Ordering::Relaxed).to_string());
        let moved = fs::rename(path, &bin).or_else(|error| match error.kind() {
            // Moving a folder changes its `..` entry, which its container may have forbidden.
            ErrorKind::PermissionDenied => unlock(path).and_then(|_| fs::rename(path, &bin)),
            ErrorKind::NotFound if path.symlink_metadata().is_err() => Err(error),
            // The trash is missing, on another file system, or cannot grow on a full one.
            _ => remove(path),
        });
        match moved {
            Ok(()) => self.filled.notify_one(),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => tracing::warn!(path = %path.display(), %error, "cannot discard a folder"),
        }
    }

    pub(crate) async fn empty(&self) {
        let (_turn, folder) = (self.emptying.lock().await, self.folder.clone());
        if let Err(error) = blocking(move || empty(&folder)).await {
            tracing::warn!(path = %self.folder.display(), %error, "cannot empty the trash");
        }
    }

    /// Empties the trash, now and whenever something is put in it.
    pub(crate) async fn sweep(&self) {
        loop {
            self.empty().await;
            self.filled.notified().await;
        }
    }
}

/// Goes on past a failure, and returns the first.
fn empty(folder: &Path) -> io::Result<()> {
    let removals: Vec<_> = list::<String>(folder)?.iter().map(|bin| remove(&folder.join(bin))).collect();
    removals.into_iter().collect()
}

pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let mut pending = vec![path.to_owned()];
            while let Some(next) = pending.pop() {
                if unlock(&next)? {
                    pending.extend(fs::read_dir(next)?.flatten().map(|entry| entry.path()));
                }
            }
            fs::remove_dir_all(path)
        }
        removed => removed,
    }
}

/// Makes `path` writable if it is a real folder, and says whether it is.
fn unlock(path: &Path) -> io::Result<bool> {
    let is_folder = path.symlink_metadata()?.is_dir();
    if is_folder {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
    }
    Ok(is_folder)
}
