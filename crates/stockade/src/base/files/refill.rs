//! Replacing a file's contents without replacing its inode, which a watch or a reader may hold.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};

use rustix::fs::{Mode, OFlags, RenameFlags, fchmod, fstat, openat, renameat_with};

use super::directory::LOOK;
use super::{Directory, Kind, Node, permissions, set_modified};

/// A larger file is only renamed, since this writes it twice.
const LARGEST: u64 = 4 << 20;

/// Renames the file `new` over `name`, which keeps its inode if it can. The old inode is refilled
/// under the name `new`, so `name` is whole at every moment. The caller removes what is left there.
pub fn move_into(directory: &Directory, new: &OsStr, name: &OsStr) -> io::Result<()> {
    let exchange = || renameat_with(directory, new, directory, name, RenameFlags::EXCHANGE);
    let plain = |name| directory.node(name).ok().flatten().filter(is_plain);
    if plain(new).is_none() || plain(name).is_none() || exchange().is_err() {
        return directory.move_to(new, directory, name);
    }
    // A rename would have refused to replace one that was made meanwhile.
    if directory.node(new)?.is_some_and(|it| it.is_directory()) {
        exchange()?;
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if let Some(placed) = plain(name)
        && refill(directory, new, (name, placed)).is_ok()
        && !directory.has_writer(name)
        && plain(name) == Some(placed)
    {
        let _ = exchange();
    }
    Ok(())
}

/// What is written to a file with another name would show there too.
fn is_plain(node: &Node) -> bool {
    node.kind == Kind::File && !node.has_other_names && node.size <= LARGEST
}

fn refill(directory: &Directory, old: &OsStr, (name, node): (&OsStr, Node)) -> io::Result<()> {
    let mut file = File::from(openat(
        directory,
        old,
        LOOK | OFlags::WRONLY,
        Mode::empty(),
    )?);
    if !is_plain(&fstat(&file)?.into()) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // Emptying it first would send a reader at its end, such as `tail -f`, back to the start.
    let length = io::copy(&mut directory.file(name)?.take(node.size), &mut file)?;
    file.set_len(length)?;
    fchmod(&file, permissions(node.safe_mode()))?;
    set_modified(&file, node.modified)
}
