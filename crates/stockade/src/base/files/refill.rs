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
///
/// Returns false if someone else has changed `name` meanwhile. Their version then stays.
pub fn move_into(directory: &Directory, new: &OsStr, name: &OsStr) -> io::Result<bool> {
    let exchange = || renameat_with(directory, new, directory, name, RenameFlags::EXCHANGE);
    // A rename gives a file a new change time.
    let look = |name| io::Result::Ok(directory.node(name)?.map(|it| Node { changed: 0, ..it }));
    let both = look(new)?
        .filter(is_plain)
        .zip(look(name)?.filter(is_plain));
    let Some((placed, _)) = both.filter(|_| exchange().is_ok()) else {
        return directory.move_to(new, directory, name).map(|()| true);
    };
    // A rename would not have replaced one that was made meanwhile.
    if look(new)?.is_some_and(|it| it.is_directory()) {
        return Ok(exchange().map(|()| false)?);
    }
    let is_refilled = !directory.has_writer(new) && refill(directory, new, (name, placed)).is_ok();
    let is_untouched = look(name)? == Some(placed);
    if !is_refilled || !is_untouched || directory.has_writer(name) || exchange().is_err() {
        return Ok(is_untouched);
    }
    match look(new)? == Some(placed) {
        true => Ok(true),
        false => Ok(exchange().map(|()| false)?),
    }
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
