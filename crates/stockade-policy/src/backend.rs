use std::fmt;
use std::str::FromStr;

use crate::SandboxError;

/// A way of confining a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Namespaces, an overlay, seccomp, Landlock and cgroups.
    LinuxNamespaces,
    /// Landlock, seccomp and a copied tree.
    LinuxLandlock,
    /// A Seatbelt profile and a cloned tree.
    MacosSeatbelt,
    /// An AppContainer, a Job and a copied tree.
    WindowsJobObject,
    /// A guest in a WebAssembly runtime.
    Wasi,
    /// A copied tree and nothing else.
    CopiedTree,
    /// The machine can confine nothing.
    Unavailable,
}

impl Backend {
    const ALL: [Backend; 7] = [
        Backend::LinuxNamespaces,
        Backend::LinuxLandlock,
        Backend::MacosSeatbelt,
        Backend::WindowsJobObject,
        Backend::Wasi,
        Backend::CopiedTree,
        Backend::Unavailable,
    ];

    /// The name used in flags and results.
    pub fn name(self) -> &'static str {
        match self {
            Backend::LinuxNamespaces => "linux_namespaces",
            Backend::LinuxLandlock => "linux_landlock",
            Backend::MacosSeatbelt => "macos_seatbelt",
            Backend::WindowsJobObject => "windows_job_object",
            Backend::Wasi => "wasi",
            Backend::CopiedTree => "copied_tree",
            Backend::Unavailable => "unavailable",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Backend {
    type Err = SandboxError;

    fn from_str(name: &str) -> Result<Self, SandboxError> {
        let known = Backend::ALL.into_iter().find(|b| b.name() == name);
        known.ok_or_else(|| {
            SandboxError::invalid_args(
                "choose a backend",
                format!("'{name}' is not a backend"),
                "leave --backend out, or use a name that `stockade doctor` lists",
            )
        })
    }
}
