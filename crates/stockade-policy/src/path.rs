use std::path::{MAIN_SEPARATOR, Path};

/// A path as a grant writes it: single forward slashes, and no trailing one unless it is a root.
///
/// The text is all that changes. Links, `.` and `..` are not resolved, and a backslash is a
/// separator only on Windows: elsewhere it is part of a name.
pub fn normalise(path: impl AsRef<Path>) -> String {
    normalise_with(&path.as_ref().to_string_lossy(), MAIN_SEPARATOR)
}

fn normalise_with(path: &str, separator: char) -> String {
    let windows = separator == '\\';
    let path = path.replace(separator, "/");
    let root = match path.as_bytes() {
        [b'/', b'/', ..] if windows => "//",
        [b'/', ..] => "/",
        _ => "",
    };
    let names: Vec<&str> = path.split('/').filter(|name| !name.is_empty()).collect();
    match names[..] {
        // `C:` alone means that drive's current directory, which is not its root.
        [drive] if windows && drive.ends_with(':') && path.ends_with('/') => format!("{drive}/"),
        _ => format!("{root}{}", names.join("/")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn writes_paths_one_way() {
        for (separator, given, expected) in [
            ('/', "/a//b/", "/a/b"),
            ('/', "//", "/"),
            ('/', "./a/../b", "./a/../b"),
            ('/', r"a\b", r"a\b"),
            ('\\', r"C:\work\tree\", "C:/work/tree"),
            ('\\', r"C:\", "C:/"),
            ('\\', r"\\server\share\", "//server/share"),
        ] {
            assert_eq!(normalise_with(given, separator), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn is_idempotent(path in r"[/\\a.é ]{0,12}") {
            let once = normalise(&path);
            prop_assert_eq!(normalise(&once), once);
        }
    }
}
