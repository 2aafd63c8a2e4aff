//! Refusals that more than one layer gives.

use stockade_policy::SandboxError;

pub fn cannot_join(subject: String) -> SandboxError {
    let recovery = "wait for or kill the jobs that are running, then try again";
    SandboxError::conflict("join the draft", subject, recovery)
}

pub fn no_streams(error: std::io::Error) -> SandboxError {
    let recovery = match error.kind() {
        std::io::ErrorKind::StorageFull => {
            "a large input is copied to XDG_STATE_HOME; make room there"
        }
        _ => "raise the limit on open files, threads or terminals",
    };
    SandboxError::setup("connect the command's streams", error.to_string(), recovery)
}
