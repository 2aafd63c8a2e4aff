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
        }
    }
}

impl Offerings {
    /// The backend that runs commands on this machine, or why there is none.
    pub fn choose(&self, named: Option<Backend>) -> Result<Backend, SandboxError> {
        if let Some(other) = named.filter(|&backend| backend != Backend::LinuxNamespaces) {
            return Err(SandboxError::unenforceable(
                format!("use the {other} backend"),
                "this version cannot run a program with it",
                "use linux_namespaces, or leave --backend out",
            ));
        }
        match self.namespaces.absence() {
            None => Ok(Backend::LinuxNamespaces),
            Some(why) => Err(SandboxError::unenforceable(
                "confine a command on this machine",
                format!("namespaces are unavailable ({why})"),
                "use Linux 5.12 or later and allow unprivileged user namespaces: see \
                 user.max_user_namespaces, AppArmor's restriction, or the container's options",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_decide_the_backend() {
        let mut machine = Offerings {
            namespaces: Offer::Absent("blocked".into()),
            ..Offerings::default()
        };
        let error = machine.choose(None).unwrap_err();
        assert_eq!(error.code(), "E_UNENFORCEABLE");
        assert!(error.refusal().subject.contains("blocked"));

        machine.namespaces = Offer::Present;
        assert_eq!(machine.choose(None), Ok(Backend::LinuxNamespaces));
        assert!(machine.choose(Some(Backend::MacosSeatbelt)).is_err());
    }
}
