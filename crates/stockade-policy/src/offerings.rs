use crate::{Backend, SandboxError};

/// Whether a machine has one mechanism.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Offer {
    /// It works.
    Present,
    /// It does not, for this reason.
    Absent(String),
}

impl Offer {
    /// Why the mechanism is absent, if it is.
    pub fn absence(&self) -> Option<&str> {
        match self {
            Offer::Present => None,
            Offer::Absent(why) => Some(why),
        }
    }
}

/// What a machine offers the caller. The default offers nothing; tests describe a machine by
/// setting fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offerings {
    /// User, mount, PID, network, IPC and UTS namespaces, with a private `/proc` and seccomp.
    pub namespaces: Offer,
    /// An overlay whose upper layer is in the state directory.
    pub overlay: Offer,
    /// A host identity that owns no system file. Root needs id-mapped mounts for it.
    pub own_identity: Offer,
    /// A cgroup with the memory, CPU and process controllers.
    pub cgroup: Offer,
    /// The Landlock ABI version, or 0 without Landlock.
    pub landlock_abi: u32,
    /// Seccomp filters, for a process with no namespace of its own.
    pub seccomp: Offer,
    /// A seccomp listener, through which a supervisor judges calls. A process can have only one
    /// above it.
    pub seccomp_listener: Offer,
    /// Seatbelt profiles, on macOS.
    pub seatbelt: Offer,
    /// An AppContainer and a Job, on Windows.
    pub app_container: Offer,
    /// A writable state directory, in which a tree can be copied.
    pub scratch: Offer,
}

impl Default for Offerings {
    fn default() -> Self {
        let absent = || Offer::Absent("this system does not have it".into());
        Offerings {
            namespaces: absent(),
            overlay: absent(),
            own_identity: absent(),
            cgroup: absent(),
            landlock_abi: 0,
            seccomp: absent(),
            seccomp_listener: absent(),
            seatbelt: absent(),
            app_container: absent(),
            scratch: absent(),
        }
    }
}

/// The backends that run programs, strongest first.
const BY_STRENGTH: [Backend; 5] = [
    Backend::LinuxNamespaces,
    Backend::LinuxLandlock,
    Backend::MacosSeatbelt,
    Backend::WindowsJobObject,
    Backend::CopiedTree,
];

const GET_NAMESPACES: &str = "use Linux 5.12 or later and allow unprivileged user namespaces: see \
    user.max_user_namespaces, `stockade setup` for AppArmor, or the container's options";
const GET_LANDLOCK: &str =
    "use Linux 5.19 or later with landlock in its lsm= list, in no container that forbids it";
const GET_SCRATCH: &str = "set XDG_STATE_HOME to a writable directory of your own";
const LEAVE_OUT: &str = "leave --backend out";

impl Offerings {
    /// The strongest backend on this machine, which is [`Backend::Unavailable`] if it has none.
    pub fn strongest(&self) -> Backend {
        let mut offered = BY_STRENGTH.into_iter();
        (offered.find(|&backend| self.lack(backend).is_none())).unwrap_or(Backend::Unavailable)
    }

    /// The backend that runs programs on this machine, or what it lacks and how to get that. One
    /// that is named is never replaced by another.
    pub fn choose(&self, named: Option<Backend>) -> Result<Backend, SandboxError> {
        let backend = named.unwrap_or_else(|| self.strongest());
        let Some((subject, recovery)) = self.lack(backend) else {
            return Ok(backend);
        };
        let action = match named {
            Some(_) => format!("use the {backend} backend"),
            None => "confine a command on this machine".into(),
        };
        Err(SandboxError::unenforceable(action, subject, recovery))
    }

    /// Why each backend of this system that confines is out of reach, as a clause.
    pub fn shortfall(&self) -> String {
        let own: &[Backend] = match std::env::consts::OS {
            "macos" => &[Backend::MacosSeatbelt],
            "windows" => &[Backend::WindowsJobObject],
            _ => &[Backend::LinuxNamespaces, Backend::LinuxLandlock],
        };
        let lacks = own
            .iter()
            .filter_map(|&backend| Some(self.lack(backend)?.0));
        lacks.collect::<Vec<_>>().join(" and ")
    }

    /// What keeps a backend from running programs here, and the recovery.
    fn lack(&self, backend: Backend) -> Option<(String, &'static str)> {
        let needs = |offer: &Offer, what: &str, recovery| {
            let why = offer.absence()?;
            // A reason that came from an earlier refusal has the lead already.
            match why.starts_with(what) {
                true => Some((why.to_owned(), recovery)),
                false => Some((format!("{what} ({why})"), recovery)),
            }
        };
        let scratch = || {
            needs(
                &self.scratch,
                "there is nowhere to copy a tree",
                GET_SCRATCH,
            )
        };
        match backend {
            Backend::LinuxNamespaces => needs(
                &self.namespaces,
                "namespaces are unavailable",
                GET_NAMESPACES,
            ),
            Backend::LinuxLandlock => match self.landlock_abi {
                0 => Some(("Landlock is unavailable".into(), GET_LANDLOCK)),
                1 => Some(("Landlock 1 forbids moving a file".into(), GET_LANDLOCK)),
                _ => needs(&self.seccomp, "seccomp is unavailable", GET_LANDLOCK).or_else(scratch),
            },
            Backend::MacosSeatbelt => {
                needs(&self.seatbelt, "Seatbelt is unavailable", LEAVE_OUT).or_else(scratch)
            }
            Backend::WindowsJobObject => needs(
                &self.app_container,
                "AppContainers are unavailable",
                LEAVE_OUT,
            )
            .or_else(scratch),
            Backend::CopiedTree => scratch(),
            Backend::Wasi => Some((
                "it runs guests and no programs".into(),
                "use `stockade python` or `stockade wasm`, or leave --backend out",
            )),
            Backend::Unavailable => scratch().or(Some(("it runs nothing".into(), LEAVE_OUT))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(describe: impl FnOnce(&mut Offerings)) -> Offerings {
        let mut machine = Offerings {
            namespaces: Offer::Absent("blocked".into()),
            scratch: Offer::Present,
            ..Offerings::default()
        };
        describe(&mut machine);
        machine
    }

    fn linux(landlock_abi: u32) -> Offerings {
        machine(|it| (it.landlock_abi, it.seccomp) = (landlock_abi, Offer::Present))
    }

    #[test]
    fn each_machine_gets_its_strongest_backend() {
        let desktop = Offerings {
            namespaces: Offer::Present,
            ..linux(7)
        };
        let mac = machine(|it| it.seatbelt = Offer::Present);
        let windows = machine(|it| it.app_container = Offer::Present);
        for (machine, expected) in [
            (desktop, Backend::LinuxNamespaces),
            (linux(4), Backend::LinuxLandlock),
            (linux(2), Backend::LinuxLandlock),
            (linux(1), Backend::CopiedTree),
            (linux(0), Backend::CopiedTree),
            (machine(|it| it.landlock_abi = 6), Backend::CopiedTree),
            (mac, Backend::MacosSeatbelt),
            (windows, Backend::WindowsJobObject),
        ] {
            assert_eq!(machine.strongest(), expected, "{machine:?}");
            assert_eq!(machine.choose(None), Ok(expected));
            assert!(machine.choose(Some(Backend::CopiedTree)).is_ok());
        }
    }

    #[test]
    fn a_named_backend_is_never_replaced() {
        for (named, cause) in [
            (Backend::LinuxNamespaces, "blocked"),
            (Backend::MacosSeatbelt, "Seatbelt"),
            (Backend::WindowsJobObject, "AppContainer"),
            (Backend::Wasi, "guests"),
            (Backend::Unavailable, "nothing"),
        ] {
            let error = linux(4).choose(Some(named)).unwrap_err();
            assert_eq!(error.code(), "E_UNENFORCEABLE");
            assert!(error.refusal().subject.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_machine_with_nowhere_to_copy_to_is_told_so() {
        let machine = Offerings {
            scratch: Offer::Absent("read-only file system".into()),
            ..linux(4)
        };
        assert_eq!(machine.strongest(), Backend::Unavailable);
        let error = machine.choose(None).unwrap_err();
        assert!(error.refusal().subject.contains("read-only file system"));
        assert!(error.refusal().recovery.contains("XDG_STATE_HOME"));
    }
}
