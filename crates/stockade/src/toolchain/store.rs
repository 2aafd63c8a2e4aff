//! The store that holds a payload, as `<store>/<package>/<version>`.

use std::path::{Path, PathBuf};

/// These directories hold unrelated software or everyone's files.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/boot", "/dev", "/dev/shm", "/home", "/media", "/mnt", "/opt", "/proc", "/root", "/run",
    "/snap", "/srv", "/sys", "/tmp", "/usr", "/usr/local", "/var", "/var/cache", "/var/lib",
    "/var/tmp",
];

/// So do these, wherever they stand in the system, and everything beneath them.
#[rustfmt::skip]
const SYSTEM_PARTS: &[&str] = &[
    "bin", "etc", "include", "lib", "lib32", "lib64", "libexec", "sbin", "share",
];

/// Whether `directory` holds too much to be taken for a store or a payload by inference.
pub(super) fn is_too_wide(directory: &Path, home: &Path) -> bool {
    let is_system = SYSTEM.iter().any(|system| directory == *system);
    is_system || home.starts_with(directory) || part_of_system(directory) == Some(Path::new(""))
}

/// What follows the system's `lib`, `bin` or the like in `directory`.
fn part_of_system(directory: &Path) -> Option<&Path> {
    let mut roots = ["/usr/local", "/usr", "/"].into_iter();
    let inside = roots.find_map(|root| directory.strip_prefix(root).ok())?;
    SYSTEM_PARTS
        .iter()
        .find_map(|part| inside.strip_prefix(part).ok())
}

/// The store two levels above `payload`, unless that is more than a store.
pub(super) fn infer(payload: &Path, home: &Path, workspace: Option<&Path>) -> Option<PathBuf> {
    let store = payload.parent()?.parent()?;
    // A payload that came with the workspace must not reach the projects beside it.
    let leaves_workspace =
        workspace.is_some_and(|tree| payload.starts_with(tree) && !store.starts_with(tree));
    let is_unfit = is_too_wide(store, home) || part_of_system(store).is_some() || leaves_workspace;
    (!is_unfit).then(|| store.into())
}

/// The `<package>/<version>` directory of `store` that holds `program`, or else the program alone.
pub(super) fn package_of(store: &Path, program: &Path) -> Option<PathBuf> {
    let inside = program.strip_prefix(store).ok()?;
    Some(store.join(inside.iter().take(2).collect::<PathBuf>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_store_is_inferred_that_holds_more_than_toolchains() {
        let infer = |store: &str| {
            let payload = Path::new(store).join("package/1.0");
            infer(
                &payload,
                "/home/user".as_ref(),
                Some("/src/project".as_ref()),
            )
        };
        for wide in [
            "/",
            "/usr",
            "/opt",
            "/usr/lib",
            "/usr/lib/jvm",
            "/usr/local/bin",
            "/tmp",
            "/home",
            "/home/user",
        ] {
            assert_eq!(infer(wide), None, "{wide}");
        }
        for store in [
            "/store",
            "/opt/store",
            "/usr/local/store",
            "/home/user/.store",
            "/src/project/store",
        ] {
            assert_eq!(infer(store), Some(store.into()));
        }
        let shipped = super::infer(
            "/src/project/tools".as_ref(),
            "/home/user".as_ref(),
            Some("/src/project".as_ref()),
        );
        assert_eq!(shipped, None);
    }
}
