//! What a user can do about a backend or a guarantee that the machine does not give.

use std::path::Path;

use stockade_policy::Backend;

use super::diagnosis::{Axis, Verdict};

/// How to get `linux_namespaces`, if a setting of this machine is known to stand in the way.
pub(super) fn for_namespaces() -> Option<String> {
    let program = std::env::current_exe().unwrap_or_else(|_| "/path/to/stockade".into());
    from_settings(&program, |path| std::fs::read_to_string(path).ok())
}

fn from_settings(program: &Path, read: impl Fn(&str) -> Option<String>) -> Option<String> {
    let is = |name: &str, value: &str| {
        read(&format!("/proc/sys/{name}")).is_some_and(|text| text.trim() == value)
    };
    let is_container = ["/.dockerenv", "/run/.containerenv"].map(&read) != [None, None];
    let sysctl = |setting| {
        format!(
            "allow user namespaces with `sudo sysctl {setting}`, and keep that in /etc/sysctl.d"
        )
    };
    if is("user/max_user_namespaces", "0") {
        Some(sysctl("user.max_user_namespaces=15000"))
    } else if is("kernel/unprivileged_userns_clone", "0") {
        Some(sysctl("kernel.unprivileged_userns_clone=1"))
    } else if is_container {
        Some(
            "the container forbids user namespaces or a private /proc; start it with \
             `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
             --security-opt systempaths=unconfined`, which weakens the container itself"
                .into(),
        )
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        Some(format!(
            "AppArmor restricts user namespaces; put `abi <abi/4.0>, profile stockade \"{}\" \
             flags=(unconfined) {{ userns, }}` in /etc/apparmor.d/stockade, and load it with \
             `sudo apparmor_parser -r /etc/apparmor.d/stockade`",
            as_pattern(program),
        ))
    } else {
        None
    }
}

/// An AppArmor pattern that matches only `path`.
fn as_pattern(path: &Path) -> String {
    let escape = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-+ ".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.iter().map(escape).collect()
}

pub(super) fn for_axis(backend: Backend, axis: &Axis) -> Option<String> {
    let fix = match (axis.verdict, axis.answer.reason.as_deref()) {
        (Verdict::Held | Verdict::Unproven, _) => return None,
        (Verdict::Broken, _) => {
            "use another backend, and report this with the output of `stockade doctor --json`"
        }
        (_, Some("no_cgroup")) if Path::new("/sys/fs/cgroup/memory/tasks").exists() => {
            "this machine has cgroup v1: have root give you a cgroup in each of the cpu, memory \
             and pids hierarchies, and start Stockade inside them"
        }
        (_, Some("no_cgroup")) => {
            "use a systemd session whose user@.service has `Delegate=cpu memory pids`, or name \
             an empty delegated cgroup with --cgroup-parent"
        }
        (_, Some("shared_uid")) if backend == Backend::LinuxNamespaces => {
            "run as an unprivileged user, or on a kernel and file system with id-mapped mounts"
        }
        _ => match backend {
            Backend::LinuxLandlock => "use linux_namespaces",
            Backend::CopiedTree => "use a backend that confines",
            Backend::Wasi => "get a native backend that holds it, which a guest then runs inside",
            _ => return None,
        },
    };
    Some(fix.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fix(program: &str, files: &[(&str, &str)]) -> Option<String> {
        from_settings(program.as_ref(), |path| {
            let file = files.iter().find(|(name, _)| path.ends_with(name));
            file.map(|(_, text)| format!("{text}\n"))
        })
    }

    #[test]
    fn the_fix_is_for_the_setting_that_is_in_the_way() {
        let open = [
            ("max_user_namespaces", "15000"),
            ("unprivileged_userns_clone", "1"),
            ("apparmor_restrict_unprivileged_userns", "0"),
        ];
        assert_eq!(fix("/bin/stockade", &open), None);
        for (closed, advice) in [
            (("max_user_namespaces", "0"), "user.max_user_namespaces="),
            (("userns_clone", "0"), "unprivileged_userns_clone=1"),
            (("unprivileged_userns", "1"), "stockade \"/bin/stockade\""),
            ((".dockerenv", ""), "--security-opt"),
        ] {
            let fix = fix("/bin/stockade", &[&[closed], &open[..]].concat()).unwrap();
            assert!(fix.contains(advice), "{fix}");
        }
    }

    #[test]
    fn a_path_stays_a_path_in_a_profile() {
        let fix = fix("/a\"*/b", &[("unprivileged_userns", "1")]).unwrap();
        assert!(fix.contains(r#""/a\042\052/b""#), "{fix}");
    }
}
