//! The Xcode to which `/usr/bin/git`, `cc` and Apple's other shims hand over.

use std::path::{Path, PathBuf};

/// Where `xcode-select` has kept its choice. Only root can change these.
#[cfg(target_os = "macos")]
pub(super) const SELECTIONS: [&str; 2] = [
    "/private/var/db/xcode_select_link",
    "/private/var/select/developer_dir",
];

/// The whole bundle, since its tools load frameworks from beside their own directory.
pub(super) fn bundle_of(selection: impl AsRef<Path>) -> Option<PathBuf> {
    let developer = selection.as_ref().canonicalize().ok()?;
    let bundle = developer.ancestors().nth(2)?;
    let is_xcode = developer.ends_with("Contents/Developer") && bundle.extension()? == "app";
    is_xcode.then(|| bundle.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_selected_bundle_is_shown() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let select = |link: &str, target: &str| {
            std::fs::create_dir_all(root.join(target)).unwrap();
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
            bundle_of(root.join(link))
        };
        let versioned = select("a", "Xcode_16.2.app/Contents/Developer");
        assert_eq!(versioned, Some(root.join("Xcode_16.2.app")));
        assert_eq!(select("b", "Library/Developer/CommandLineTools"), None);
        assert_eq!(select("c", "home/Contents/Developer"), None);
        assert_eq!(bundle_of(root.join("missing")), None);
    }
}
