//! The toolchains and caches that the default view holds.

use std::env;
use std::path::{Path, PathBuf};

use super::configuration::cargo_settings;
use super::resolve::Resolved;
use super::{Entry, View, resolve, system};

struct Toolchain {
    /// The variable that moves it, or "".
    variable: &'static str,
    /// Where it is otherwise: in the home directory, or in one of `BASES`.
    places: &'static [&'static str],
    shown: Shown,
}

enum Shown {
    /// These directories of it. Credentials lie beside them.
    Only(&'static [&'static str]),
    /// All but what these globs match.
    AllBut(&'static [&'static str]),
    /// All of it, and it is never written to.
    Installed,
}

use Shown::{AllBut, Installed, Only};

const fn tool(variable: &'static str, places: &'static [&'static str], shown: Shown) -> Toolchain {
    Toolchain {
        variable,
        places,
        shown,
    }
}

const ALL: Shown = AllBut(&[]);
const CONDA: Shown = AllBut(&[
    ".condarc",
    "condarc",
    "condarc.d",
    ".mambarc",
    "pip.conf",
    "pkgs/urls",
    "pkgs/urls.txt",
    "envs/*/.condarc",
    "envs/*/pip.conf",
]);

#[rustfmt::skip]
const TOOLCHAINS: &[Toolchain] = &[
    tool("RUSTUP_HOME", &[".rustup"], ALL),
    tool("CARGO_HOME", &[".cargo"], Only(&["bin", "registry", "git"])),
    tool("PYENV_ROOT", &[".pyenv"], AllBut(&["versions/*/pip.conf"])),
    tool("VIRTUAL_ENV", &[], AllBut(&["pip.conf"])),
    tool("UV_CACHE_DIR", &[".cache/uv"], ALL),
    tool("UV_PYTHON_INSTALL_DIR", &[".local/share/uv/python"], ALL),
    tool("UV_TOOL_DIR", &[".local/share/uv/tools"], ALL),
    tool("PIP_CACHE_DIR", &[".cache/pip"], ALL),
    tool("PIPX_HOME", &[".local/share/pipx", ".local/pipx"], Only(&["venvs", "shared"])),
    tool("PYTHONUSERBASE", &[".local"], Only(&["bin", "lib"])),
    tool("", &["miniconda3", "anaconda3", "miniforge3", "mambaforge"], CONDA),
    tool("MAMBA_ROOT_PREFIX", &["micromamba", ".local/share/mamba"], CONDA),
    tool("", &[".conda"], Only(&["envs"])),
    tool("CONDA_PREFIX", &[], CONDA),
    tool("NVM_DIR", &[".nvm"], AllBut(&[".npmrc", "versions/node/*/etc/npmrc"])),
    tool("npm_config_cache", &[".npm"], Only(&["_cacache", "_npx"])),
    tool("NPM_CONFIG_PREFIX", &[".npm-global"], Only(&["bin", "lib"])),
    tool("GOPATH", &["go"], Only(&["bin", "pkg"])),
    tool("GOMODCACHE", &[], ALL),
    tool("GOCACHE", &[".cache/go-build"], ALL),
    tool("GOROOT", &[], Installed),
    tool("JAVA_HOME", &[], Installed),
    tool("SDKMAN_DIR", &[".sdkman"], Only(&["candidates"])),
    tool("", &[".m2"], Only(&["repository", "wrapper"])),
    tool("GRADLE_USER_HOME", &[".gradle"], Only(&["caches", "wrapper", "jdks"])),
];

/// Variables that move a part of the home directory.
const BASES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
];

/// Variables that choose among the toolchains, and name no directory.
const SELECTORS: &[&str] = &["RUSTUP_TOOLCHAIN", "PYENV_VERSION", "CONDA_DEFAULT_ENV"];

/// Credential files inside a toolchain: its root, and a glob beneath that.
pub(super) type Secrets = Vec<(PathBuf, &'static str)>;

fn directory_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|_| !variable.is_empty());
    value.map(PathBuf::from).filter(|path| path.is_absolute())
}

impl View {
    pub(super) fn add_toolchains(&mut self) -> Secrets {
        let mut secrets = Secrets::new();
        self.variables.extend(SELECTORS);
        for toolchain in TOOLCHAINS {
            if let Some(root) = directory_in(toolchain.variable) {
                self.variables.push(toolchain.variable);
                self.add_toolchain(toolchain, &root, &mut secrets);
                continue;
            }
            for place in toolchain.places {
                let root = self.place(place);
                self.add_toolchain(toolchain, &root, &mut secrets);
            }
        }
        secrets
    }

    fn place(&mut self, place: &str) -> PathBuf {
        for (variable, usual) in BASES {
            let rest = Path::new(place).strip_prefix(usual).ok();
            if let Some((rest, base)) = rest.and_then(|rest| Some((rest, directory_in(variable)?)))
            {
                let root = base.join(rest);
                if let Some(base) = root.is_dir().then(|| self.admit(&base)).flatten() {
                    self.variables.push(variable);
                    self.make_private(&base);
                }
                return root;
            }
        }
        self.home.join(place)
    }

    fn add_toolchain(&mut self, toolchain: &Toolchain, root: &Path, secrets: &mut Secrets) {
        let Some(root) = self.admit(root) else {
            return;
        };
        match toolchain.shown {
            Installed if self.shows(&root) => {}
            Installed => self.entries.set(root, Entry::Read),
            AllBut(patterns) => {
                secrets.extend(patterns.iter().map(|&pattern| (root.clone(), pattern)));
                self.copy_toolchain(root);
            }
            Only(parts) => {
                self.make_private(&root);
                for part in parts {
                    if let Some(part) = self.admit(&root.join(part)) {
                        self.copy_toolchain(part);
                    }
                }
                if toolchain.variable == "CARGO_HOME"
                    && let Some(settings) = cargo_settings(&root)
                {
                    self.add_default(root.join("config.toml"), Entry::File(settings));
                }
            }
        }
    }

    /// The real path of a directory that may be shown as a toolchain. A variable or a link must not
    /// turn the home directory, the system or the far end of a workspace's link into one.
    fn admit(&mut self, path: &Path) -> Option<PathBuf> {
        let resolved = path.is_dir().then(|| resolve(path).ok()).flatten()?;
        let real = &resolved.path;
        let escapes = (self.workspace.iter()).any(|tree| resolved.escape_from(tree).is_some());
        let too_wide =
            self.home.starts_with(real) || system::is_default(real) || real == "/usr/local";
        let is_kernel =
            real.ancestors().any(system::is_always_own) && !real.starts_with("/dev/shm");
        let decided = self.granted.contains(real)
            || matches!(self.grant_over(real), Some(Entry::Write | Entry::Copy))
            || (self.workspace.iter()).any(|tree| real.starts_with(tree));
        if escapes || too_wide || is_kernel || self.may_be_planted(path, &resolved) {
            return None;
        }
        self.links.extend(resolved.links);
        (!decided).then_some(resolved.path)
    }

    /// A run that could write to a cache could leave a link there that leads to a secret. So a link
    /// is believed only at the top of the home directory, in what a variable names outside it, or
    /// where it moves a directory out of the home under its own name.
    fn may_be_planted(&self, path: &Path, resolved: &Resolved) -> bool {
        let is_named = |variable: &&str| directory_in(variable).is_some_and(|named| named == path);
        let is_suspect = |(link, _): &(PathBuf, PathBuf)| match link.strip_prefix(&self.home) {
            Ok(inside) => inside.components().count() > 1,
            Err(_) => link.file_name() == path.file_name() && !self.variables.iter().any(is_named),
        };
        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let keeps_name = || name(&resolved.path).contains(name(path).trim_start_matches('.'));
        resolved.links.iter().any(is_suspect)
            && (resolved.path.starts_with(&self.home) || !keeps_name())
    }

    fn copy_toolchain(&mut self, path: PathBuf) {
        if !matches!(self.entries.covering(&path), Some((_, Entry::Toolchain))) {
            self.entries.set(path, Entry::Toolchain);
        }
    }

    /// Gives a tool somewhere to keep its lock files, in place of the host's directory.
    fn make_private(&mut self, path: &Path) {
        if !self.entries.0.contains_key(path) {
            self.add_default(path, Entry::Private(0o755));
        }
    }
}
