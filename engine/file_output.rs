//! Writing a file without losing its old content to an error or a signal.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::diagnostic::Diagnostic;
use crate::signal_guard::SignalGuard;

/// Linux's limit on the length of a chain of symbolic links.
const MAX_LINKS: usize = 40;

/// Replaces the content of `path` with `text`, atomically.
pub fn write_text(path: &Path, text: &str) -> Result<(), Diagnostic> {
    write_atomically(path, |file| file.write_all(text.as_bytes()))
        .map_err(|error| Diagnostic::error(format!("cannot write {}: {error}", path.display())))
}

/// Lets `fill` write to `path`. A regular file gets all of the content or stays as it was.
pub fn write_atomically(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    let target = follow_links(path)?;
    // A device, a pipe or an open descriptor such as `/dev/stdout` cannot be replaced by a rename.
    if old.as_ref().is_some_and(|old| !old.is_file()) || target.starts_with("/proc") {
        return fill(&mut File::options().append(true).open(path)?);
    }
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    // A signal must not leave the temporary file behind.
    let _signal_guard = SignalGuard::begin()?;
    // Made as any new file is, so that the umask decides its mode.
    let mut new = tempfile::Builder::new()
        .prefix(".rewrite-")
        .make_in(target.parent().unwrap_or(Path::new(".")), |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    fill(new.as_file_mut())?;
    new.persist(target)?;
    Ok(())
}

/// Where a chain of symbolic links ends, whether or not a file is there, or where it enters `/proc`.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { return Ok(path) };
        path = directory.canonicalize()?.join(name);
        match fs::read_link(&path) {
            Ok(link) if !path.starts_with("/proc") => path = path.with_file_name("").join(link),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
