//! A line's input and output, where those are not text in the JSON.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use stockade_policy::{GrantSet, SandboxError};

use crate::agent::fields::{Fields, invalid};
use crate::base::files::{Directory, Kind, Node, permissions};
use crate::base::os::fs::{OFlags, fstat, openat};
use crate::base::resolve::{real_path_of, resolve};
use crate::request::Command;

pub(super) const FIELDS: &[&str] = &["stdin_file", "stdin_base64", "stdout_file"];

/// No two of a set go together.
const RIVALS: [&[&str]; 3] = [
    &["stdin", "stdin_file", "stdin_base64", "interactor"],
    &["tty", "stdin_file", "stdin_base64", "interactor"],
    &["stdout_file", "interactor"],
];

/// Call it last, since it empties the `stdout_file`.
pub(super) fn connect(
    fields: &Fields<'_>,
    mut command: Command,
    grant: &GrantSet,
) -> Result<Command, SandboxError> {
    let is_given = |name: &&&str| {
        fields
            .read(name, "", Some)
            .is_ok_and(|it| it.is_some_and(|it| *it != false))
    };
    for rivals in RIVALS {
        if let [one, other, ..] = Vec::from_iter(rivals.iter().filter(is_given))[..] {
            return Err(invalid(
                format!("it has both `{one}` and `{other}`"),
                "keep one of the two",
            ));
        }
    }
    if let Some(encoded) = fields.text("stdin_base64")? {
        let not_base64 = || {
            invalid(
                "`stdin_base64` is not standard, padded Base64",
                "encode it as `base64` does",
            )
        };
        command = command.stdin(super::files::decode(encoded).ok_or_else(not_base64)?);
    }
    let [input, output] = ["stdin_file", "stdout_file"].map(|name| host_path(fields, name, grant));
    let (input, output) = (input?, output?);
    if input.is_some() && input == output {
        return Err(invalid(
            "`stdout_file` is the `stdin_file`",
            "write the output to another file",
        ));
    }
    if let Some(path) = input {
        let given = open(&path, OFlags::RDONLY).and_then(|file| command.stdin_from(file));
        command = given.map_err(|error| unusable("read", &path, &error))?;
    }
    if let Some(path) = output {
        let file = open(&path, OFlags::WRONLY | OFlags::CREATE);
        let file = file.and_then(|it| it.set_len(0).map(|()| it));
        command = command.stdout(file.map_err(|error| unusable("write", &path, &error))?);
    }
    Ok(command)
}

/// The real path that a field names. A submission may have put a link on the way to it.
fn host_path(
    fields: &Fields<'_>,
    name: &str,
    grant: &GrantSet,
) -> Result<Option<PathBuf>, SandboxError> {
    let named = |value| Value::as_str(value).filter(|path| !path.is_empty());
    let Some(path) = fields
        .read(name, "the path of a file", named)?
        .map(Path::new)
    else {
        return Ok(None);
    };
    let found = resolve(path).map_err(|error| unusable("find", path, &error))?;
    let theirs = grant
        .write
        .iter()
        .chain(&grant.workspace)
        .flat_map(std::path::absolute);
    let theirs = Vec::from_iter(theirs.map(|it| real_path_of(&it)));
    if let Some(link) = found
        .link_paths()
        .find(|link| theirs.iter().any(|it| link.starts_with(it)))
    {
        let (subject, recovery) = found.distrust(link);
        return Err(SandboxError::denied(
            format!("use the `{name}`"),
            subject,
            recovery,
        ));
    }
    Ok(Some(found.path))
}

/// Opens a regular file through no link, since another line may have made one since.
fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::IsADirectory.into());
    };
    let directory = Directory::open(parent)?;
    #[cfg(target_os = "linux")]
    crate::base::resolve::expect_at(&directory, parent)?;
    let irregular = || io::Error::other("it is not a regular file");
    if directory
        .node(name)?
        .is_some_and(|it| it.kind != Kind::File)
    {
        return Err(irregular());
    }
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = openat(&directory, name, flags, permissions(0o666))?;
    let is_regular = Node::from(fstat(&file)?).kind == Kind::File;
    is_regular.then(|| file.into()).ok_or_else(irregular)
}

fn unusable(verb: &str, path: &Path, error: &io::Error) -> SandboxError {
    let recovery = "name a file of the host's, from the directory in which the batch was started";
    SandboxError::invalid_args(
        format!("{verb} {:.200}", path.to_string_lossy()),
        error.to_string(),
        recovery,
    )
}
