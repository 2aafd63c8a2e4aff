//! Where each toolchain lives, and which parts of it hold no credential.

pub(super) struct Toolchain {
    /// The variable that moves it, or "".
    pub variable: &'static str,
    /// Where it is otherwise: in the home directory, or in one of `BASES`.
    pub places: &'static [&'static str],
    pub shown: Shown,
    /// Globs for the credentials inside what is shown.
    pub secrets: &'static [&'static str],
}

pub(super) enum Shown {
    All,
    /// These parts of it, which may be globs. Credentials lie beside them.
    Only(&'static [&'static str]),
    /// All of it, and it is never written to.
    Installed,
}

use Shown::{All, Installed, Only};

const fn tool(variable: &'static str, places: &'static [&'static str], shown: Shown) -> Toolchain {
    Toolchain {
        variable,
        places,
        shown,
        secrets: &[],
    }
}

impl Toolchain {
    const fn but(self, secrets: &'static [&'static str]) -> Toolchain {
        Toolchain { secrets, ..self }
    }
}

#[rustfmt::skip]
const CONDA: &[&str] = &[
    ".condarc", "condarc", "condarc.d", ".mambarc", "pip.conf", "pkgs/urls", "pkgs/urls.txt",
    "conda-meta/state", "envs/*/.condarc", "envs/*/pip.conf", "envs/*/conda-meta/state",
];

/// For asdf and mise.
#[rustfmt::skip]
const INSTALLS: &[&str] = &[
    "installs/node/*/etc/npmrc", "installs/nodejs/*/etc/npmrc", "installs/python/*/pip.conf",
    "installs/ruby/*/etc/gemrc", "installs/maven/*/conf/settings.xml",
    "installs/maven/*/*/conf/settings.xml",
];

/// For rbenv and the managers made after it. `vars` holds variables for every command.
const VERSIONS: &[&str] = &["vars", "versions/*/etc/gemrc", "versions/*/etc/npmrc"];

#[rustfmt::skip]
pub(super) const TOOLCHAINS: &[Toolchain] = &[
    // Any language
    tool("MISE_DATA_DIR", &[".local/share/mise"], All).but(INSTALLS),
    tool("ASDF_DATA_DIR", &[".asdf"], All).but(INSTALLS),
    tool("ASDF_DIR", &[], All).but(INSTALLS),
    tool("", &[".nix-profile", ".local/state/nix/profile", ".guix-profile"], Installed),
    tool("", &[".linuxbrew"], All).but(&["var", "etc/homebrew", "etc/npmrc"]),
    tool("PIXI_HOME", &[".pixi"], Only(&["bin", "envs"])).but(CONDA),
    // Its patches are the unstaged changes of every project.
    tool("PRE_COMMIT_HOME", &[".cache/pre-commit"], All).but(&["patch*", "pre-commit.log"]),

    // Rust
    tool("RUSTUP_HOME", &[".rustup"], All),
    tool("CARGO_HOME", &[".cargo"], Only(&["bin", "registry", "git"])),

    // Python
    tool("PYENV_ROOT", &[".pyenv"], All).but(&["versions/*/pip.conf"]),
    tool("VIRTUAL_ENV", &[], All).but(&["pip.conf"]),
    tool("UV_CACHE_DIR", &[".cache/uv"], All),
    tool("UV_PYTHON_INSTALL_DIR", &[".local/share/uv/python"], All),
    tool("UV_TOOL_DIR", &[".local/share/uv/tools"], All),
    tool("PIP_CACHE_DIR", &[".cache/pip"], All),
    tool("PIPX_HOME", &[".local/share/pipx", ".local/pipx"], Only(&["venvs", "shared"]))
        .but(&["venvs/*/pip.conf"]),
    tool("PYTHONUSERBASE", &[".local"], Only(&["bin", "lib"])),
    tool("POETRY_HOME", &[".local/share/pypoetry", ".poetry"], Only(&["bin", "lib", "venv", "python"]))
        .but(&["venv/pip.conf"]),
    tool("POETRY_CACHE_DIR", &[".cache/pypoetry"], Only(&["artifacts", "cache", "virtualenvs"]))
        .but(&["virtualenvs/*/pip.conf"]),
    tool("POETRY_VIRTUALENVS_PATH", &[], All).but(&["*/pip.conf"]),
    tool("WORKON_HOME", &[".virtualenvs", ".local/share/virtualenvs"], All)
        .but(&["*/pip.conf", "p*activate", "*/bin/postactivate", "*/bin/preactivate"]),
    tool("RYE_HOME", &[".rye"], Only(&["shims", "py", "self", "tools", "uv"])),
    tool("", &["miniconda3", "anaconda3", "miniforge3", "mambaforge"], All).but(CONDA),
    tool("MAMBA_ROOT_PREFIX", &["micromamba", ".local/share/mamba"], All).but(CONDA),
    tool("", &[".conda"], Only(&["envs"])).but(CONDA),
    tool("CONDA_PREFIX", &[], All).but(CONDA),

    // JavaScript
    tool("NVM_DIR", &[".nvm"], All).but(&[".npmrc", "versions/node/*/etc/npmrc"]),
    tool("FNM_DIR", &[".local/share/fnm", ".fnm"], All)
        .but(&["node-versions/*/installation/etc/npmrc"]),
    tool("VOLTA_HOME", &[".volta"], Only(&["bin", "tools", "cache", "layout.v*"]))
        .but(&["tools/image/node/*/etc/npmrc"]),
    tool("NODENV_ROOT", &[".nodenv"], All).but(VERSIONS),
    tool("npm_config_cache", &[".npm"], Only(&["_cacache", "_npx"])),
    tool("NPM_CONFIG_PREFIX", &[".npm-global"], Only(&["bin", "lib"])),
    tool("PNPM_HOME", &[".local/share/pnpm"], All).but(&["global/*/.npmrc", "nodejs/*/etc/npmrc"]),
    tool("", &[".cache/pnpm", ".pnpm-store", ".cache/node-gyp"], All),
    tool("COREPACK_HOME", &[".cache/node/corepack"], All),
    tool("", &[".yarn"], Only(&["bin", "lib", "berry", "releases", "package.json"])),
    tool("YARN_CACHE_FOLDER", &[".cache/yarn"], All),
    tool("BUN_INSTALL", &[".bun"], Only(&["bin", "install"]))
        .but(&["install/global/.npmrc", "install/global/bunfig.toml"]),
    tool("BUN_INSTALL_CACHE_DIR", &[".cache/.bun/install/cache"], All),
    tool("DENO_INSTALL", &[".deno"], Only(&["bin"])),
    // Not what its programs have stored, nor its history.
    tool("DENO_DIR", &[".cache/deno"], Only(&["deps", "remote", "npm", "gen", "dl"])),
    // Its servers keep signed-in profiles among the browsers.
    tool("PLAYWRIGHT_BROWSERS_PATH", &[".cache/ms-playwright"], All).but(&["mcp*", "daemon"]),
    tool("PUPPETEER_CACHE_DIR", &[".cache/puppeteer"], All),
    tool("CYPRESS_CACHE_FOLDER", &[".cache/Cypress"], All),

    // Ruby
    tool("RBENV_ROOT", &[".rbenv"], All).but(VERSIONS),
    tool("rvm_path", &[".rvm"], All).but(&["user", "log", "rubies/*/etc/gemrc"]),
    tool("", &[".rubies"], All).but(&["*/etc/gemrc"]),
    tool("", &[".gem", ".local/share/gem"], Only(&["ruby", "jruby", "truffleruby"])),
    tool("GEM_HOME", &[], All).but(&["credentials"]),

    // Go
    tool("GOPATH", &["go"], Only(&["bin", "pkg"])),
    tool("GOMODCACHE", &[], All),
    tool("GOCACHE", &[".cache/go-build"], All),
    tool("GOROOT", &[], Installed),
    tool("", &["sdk"], Only(&["go[0-9]*", "gotip", "go"])),
    tool("GOENV_ROOT", &[".goenv"], All).but(&["vars"]),

    // The JVM
    tool("JAVA_HOME", &[], Installed),
    tool("SDKMAN_DIR", &[".sdkman"], Only(&["candidates"]))
        .but(&["candidates/maven/*/conf/settings.xml"]),
    tool("JENV_ROOT", &[".jenv"], All).but(&["vars"]),
    tool("", &[".jdks"], All),
    tool("", &[".m2"], Only(&["repository", "wrapper"])),
    tool("GRADLE_USER_HOME", &[".gradle"], Only(&["caches", "wrapper", "jdks"])),

    // Others
    tool("DOTNET_ROOT", &[".dotnet"], Only(&["dotnet", "host", "packs", "sdk", "sdk-manifests", "shared", "tools"])),
    tool("", &[".nuget"], Only(&["packages"])),
    tool("COMPOSER_HOME", &[".config/composer", ".composer"], Only(&["vendor"])),
    tool("", &[".ghcup"], Only(&["bin", "ghc", "hls", "share"])),
    tool("TFENV_ROOT", &[".tfenv"], All),
];

/// Variables that move a part of the home directory.
pub(super) const BASES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
];
