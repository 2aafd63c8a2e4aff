//! The directories that a recovery never names whole. They are known by their names alone.

use std::path::Path;

use crate::base::paths::path_variable;
use crate::base::resolve::real_path_of;
use crate::view::View;

/// In a home, these hold the settings and credentials of many programs.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "", ".config", ".local", ".local/share", ".local/state", ".cache", ".var", ".var/app", "snap",
    "Library", "Library/Application Support", "AppData", "AppData/Local", "AppData/Roaming",
];
const SETTINGS_VARIABLES: &[&str] = &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];

/// In a home, these are there to hold credentials.
#[rustfmt::skip]
pub(super) const CREDENTIALS: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".pki", ".password-store",
    ".secrets", ".mozilla", ".thunderbird", ".config/gcloud", ".config/gh", ".config/git",
    ".config/op", ".config/sops", ".config/rclone", ".config/containers", ".config/chromium",
    ".config/google-chrome", ".local/share/keyrings", "Library/Keychains",
];

/// Directories of unrelated things, in a home and in the system.
const HEAPS: &[&str] = &["Desktop", "Documents", "Downloads"];
#[rustfmt::skip]
const SYSTEM_HEAPS: &[&str] = &[
    "/dev/shm", "/media", "/mnt", "/run", "/srv", "/tmp", "/var", "/var/lib", "/var/tmp", "/Volumes",
];

/// Whether `test` holds for the place of `path` in anyone's home, as it is spelt or really is.
fn in_a_home(view: &View, path: &Path, test: impl Fn(&Path) -> bool) -> bool {
    [path, &real_path_of(path)].into_iter().any(|path| {
        let is_home = |at: &&Path| {
            let among_homes = at
                .parent()
                .is_some_and(|up| up == "/home" || up == "/Users");
            *at == view.home || *at == "/root" || among_homes
        };
        let home = path.ancestors().find(is_home);
        home.and_then(|home| path.strip_prefix(home).ok())
            .is_some_and(&test)
    })
}

/// Whether `path` is a directory of credentials, or lies in one.
pub(super) fn is_among_credentials(view: &View, path: &Path) -> bool {
    in_a_home(view, path, |place| {
        CREDENTIALS.iter().any(|known| place.starts_with(known))
    })
}

/// Whether a grant of `path` would show a home, its settings or a directory of credentials.
pub(super) fn is_personal(view: &View, path: &Path) -> bool {
    let named = SETTINGS_VARIABLES.iter().filter_map(|it| path_variable(it));
    let real = real_path_of(path);
    let mut kept = named.chain([view.home.clone(), "/home".into(), "/Users".into()]);
    kept.any(|kept| real_path_of(&kept).starts_with(&real))
        || in_a_home(view, path, |place| {
            SETTINGS.iter().chain(CREDENTIALS).any(|it| place == *it)
        })
}

/// Whether `directory` holds more than any one package.
pub(super) fn is_shared(view: &View, directory: &Path) -> bool {
    is_personal(view, directory)
        || SYSTEM_HEAPS.iter().any(|heap| directory == *heap)
        || in_a_home(view, directory, |place| HEAPS.iter().any(|it| place == *it))
}

/// Whether it is where one program keeps its settings, and so perhaps a token of any name.
pub(super) fn is_a_programs_own(view: &View, directory: &Path) -> bool {
    in_a_home(view, directory, |place| match place.parent() {
        Some(up) if up == "" => place.to_string_lossy().starts_with('.'),
        up => up.is_some_and(|up| up == ".config"),
    })
}
