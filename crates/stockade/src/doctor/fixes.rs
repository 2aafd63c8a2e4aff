//! What a user can do about a backend or a guarantee that the machine does not give.

use std::path::Path;

use stockade_policy::{Backend, shell_words};

use super::diagnosis::{Axis, Verdict};

/// How to get `linux_namespaces`, if a setting of this machine is known to stand in the way.
pub(super) fn for_namespaces() -> Option<String> {
    let program = std::env::current_exe().unwrap_or_else(|_| "/path/to/stockade".into());
    from_settings(&program, |path| {
        let unreadable = || Path::new(path).exists().then(String::new);
        std::fs::read_to_string(path).ok().or_else(unreadable)
    })
}

fn from_settings(program: &Path, read: impl Fn(&str) -> Option<String>) -> Option<String> {
    let is = |name: &str, value: &str| {
        read(&format!("/proc/sys/{name}")).is_some_and(|text| text.trim() == value)
    };
    let is_container = ["/.dockerenv", "/run/.containerenv"].map(&read) != [None, None];
    // A kernel may let only root read this, and one that has it most likely has it on.
    let is_restricted = read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
        .is_some_and(|text| text.trim() != "0");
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
        Some(for_container(is_restricted))
    } else if is_restricted {
        Some(format!(
            "AppArmor restricts user namespaces; `{}` shows a profile that allows them, and asks \
             before it installs it. Run it again after an upgrade",
            setup_command(program),
        ))
    } else {
        None
    }
}

/// The restriction applies to `unconfined` too, so there a container needs a profile by name.
fn for_container(is_restricted: bool) -> String {
    let (first, profile) = match is_restricted {
        true => (
            "run `sudo stockade setup` on the host, then ",
            "stockade-init",
        ),
        false => ("", "unconfined"),
    };
    format!(
        "the container forbids user namespaces or a private /proc; {first}start it with \
         `--security-opt seccomp=unconfined --security-opt apparmor={profile} \
         --security-opt systempaths=unconfined`, which weakens the container itself"
    )
}

/// The command is named in full, because sudo has a `PATH` of its own.
fn setup_command(program: &Path) -> String {
    let path = program.to_string_lossy();
    match program.ends_with("stockade") {
        true => shell_words(["sudo", &path, "setup"]),
        // Another build of the library may have another helper.
        false => format!(
            "sudo \"$(command -v stockade)\" setup --for {}",
            shell_words([&*path])
        ),
    }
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
            (("unprivileged_userns", "1"), "`sudo /bin/stockade setup`"),
            (("unprivileged_userns", ""), "`sudo /bin/stockade setup`"),
            ((".dockerenv", ""), "apparmor=unconfined"),
        ] {
            let fix = fix("/bin/stockade", &[&[closed], &open[..]].concat()).unwrap();
            assert!(fix.contains(advice), "{fix}");
        }
    }

    #[test]
    fn a_container_on_a_restricted_host_needs_the_profile() {
        let files = [(".dockerenv", ""), ("unprivileged_userns", "1")];
        let fix = fix("/bin/stockade", &files).unwrap();
        assert!(fix.contains("setup` on the host"), "{fix}");
        assert!(fix.contains("apparmor=stockade-init "), "{fix}");
    }

    #[test]
    fn a_caller_of_the_library_is_named_as_one_word() {
        let fix = fix("/a b/$c", &[("unprivileged_userns", "1")]).unwrap();
        assert!(fix.contains("setup --for '/a b/$c'`"), "{fix}");
    }
}
