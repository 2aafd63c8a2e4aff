//! Each package manager's files, and the settings in them that are carried.
//!
//! Keys are written in lower case with `-` for `_`, joined by dots, and `*` matches anything. A
//! switch or a small number is carried without being listed.

use std::env;
use std::path::PathBuf;

use super::formats::Format;
use crate::base::resolve::real_path_of;
use crate::view::configuration::sources::Homes;

pub(super) struct Manager {
    /// The programs that are told of what was left out.
    pub programs: &'static [&'static str],
    pub files: &'static [File],
    /// How the variables start that give its `sources` and `paths`.
    pub prefixes: &'static [&'static str],
    /// Keys that say where packages come from.
    pub sources: &'static [&'static str],
    /// Keys that name a file to show.
    pub paths: &'static [&'static str],
    /// The other keys whose text is carried.
    pub texts: &'static [&'static str],
}

pub(super) struct File {
    /// In the home directory. `.config` is wherever `XDG_CONFIG_HOME` has it.
    pub place: &'static str,
    pub format: Format,
    pub moved_by: MovedBy,
}

pub(super) enum MovedBy {
    Nothing,
    /// Variables that name the file.
    File(&'static [&'static str]),
    /// A variable that names its directory.
    Directory(&'static str),
    /// The same, for a directory that the view has too.
    Toolchain(&'static str),
}

impl File {
    /// Where it is on the host, and where its program looks inside.
    pub fn locate(&self, homes: &Homes) -> (PathBuf, PathBuf) {
        let Homes {
            host,
            host_config,
            inside,
            inside_config,
        } = homes;
        let (path, inside) = match self.place.strip_prefix(".config/") {
            Some(rest) => (host_config.join(rest), inside_config.join(rest)),
            None => (host.join(self.place), inside.join(self.place)),
        };
        let named = |variable: &&str| std::path::absolute(env::var_os(variable)?).ok();
        let beneath = |variable| Some(real_path_of(&named(variable)?).join(path.file_name()?));
        match &self.moved_by {
            MovedBy::Nothing => (path, inside),
            MovedBy::File(variables) => (variables.iter().find_map(named).unwrap_or(path), inside),
            MovedBy::Directory(variable) => (beneath(variable).unwrap_or(path), inside),
            MovedBy::Toolchain(variable) => {
                beneath(variable).map_or((path, inside), |it| (it.clone(), it))
            }
        }
    }
}

pub(super) const fn file(place: &'static str, format: Format, moved_by: MovedBy) -> File {
    File {
        place,
        format,
        moved_by,
    }
}

use Format::{Ini, Maven, Toml, Words, Yaml};
use MovedBy::{Directory, Nothing, Toolchain};

#[rustfmt::skip]
pub(super) const MANAGERS: &[Manager] = &[
    Manager {
        programs: &["npm", "npx", "pnpm", "pnpx", "yarn", "bun", "corepack"],
        files: &[
            file(".npmrc", Ini, MovedBy::File(&["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"])),
            file(".config/pnpm/rc", Ini, Nothing),
            file(".config/pnpm/config.yaml", Yaml, Nothing),
            file(".yarnrc", Words, Nothing),
        ],
        prefixes: &["npm-config-", "pnpm-config-", "bun-config-"],
        sources: &["registry", "*:registry", "registries.*", "*mirror*", "disturl", "*binary-site", "*binary-host", "strict-ssl"],
        paths: &["cafile"],
        texts: &[
            "access", "before", "ca", "*hoist-pattern*", "include", "init*", "install-strategy", "loglevel",
            "message", "minimum*release*age*", "node*linker", "node-options", "omit", "only*built*",
            "package*import*method", "prefix", "python", "replace-registry-host", "resolution*mode",
            "save*", "scope", "script*shell", "tag", "*version*",
        ],
    },
    Manager {
        programs: &["yarn"],
        files: &[file(".yarnrc.yml", Yaml, Nothing)],
        prefixes: &["yarn-"],
        sources: &["registry", "*npm*registry*server", "unsafe*http*whitelist"],
        paths: &["*ca*file*path"],
        texts: &["checksumbehavior", "compressionlevel", "defaultsemverrangeprefix", "nmmode", "nodelinker", "npmminimalagegate", "supportedarchitectures.*"],
    },
    Manager {
        programs: &["bun", "bunx"],
        files: &[file(".bunfig.toml", Toml, Nothing), file(".config/.bunfig.toml", Toml, Nothing)],
        prefixes: &[],
        sources: &["install.registry", "install.registry.url", "install.scopes.*"],
        paths: &["install.cafile"],
        texts: &["install.auto", "install.ca", "install.linker", "install.minimumreleaseage*", "loglevel", "run.shell"],
    },
    Manager {
        programs: &["pip", "pip3", "pipx", "pipenv", "tox", "nox"],
        files: &[
            file(".config/pip/pip.conf", Ini, MovedBy::File(&["PIP_CONFIG_FILE"])),
            file(".pip/pip.conf", Ini, Nothing),
        ],
        prefixes: &["pip-"],
        sources: &["*index-url", "*index", "*find-links", "*trusted-host"],
        paths: &["cert", "*.cert", "*constraint"],
        texts: &["*-binary", "*.format", "*.progress-bar", "*.root-user-action", "*.upgrade-strategy", "*.use-feature", "*.use-deprecated", "*.exists-action", "*.uploaded-prior-to"],
    },
    Manager {
        programs: &["uv", "uvx"],
        files: &[file(".config/uv/uv.toml", Toml, MovedBy::File(&["UV_CONFIG_FILE"]))],
        prefixes: &["uv-"],
        sources: &["*index-url", "*index", "index.url", "*find-links", "*-mirror", "*insecure-host", "*index-strategy", "native-tls"],
        paths: &[],
        texts: &[
            "index.name", "index.format", "add-bounds", "*exclude-newer*", "*fork-strategy", "*link-mode", "*-binary*",
            "*no-build*", "*prerelease", "*python-downloads", "*python-preference", "required-version", "*resolution",
            "pip.python-version", "pip.python-platform",
        ],
    },
    Manager {
        programs: &["poetry"],
        files: &[file(".config/pypoetry/config.toml", Toml, Directory("POETRY_CONFIG_DIR"))],
        prefixes: &["poetry-"],
        sources: &["repositories*url"],
        paths: &[],
        texts: &["installer.*", "solver.*", "virtualenvs.path", "virtualenvs.prompt"],
    },
    Manager {
        programs: &["go"],
        files: &[file(".config/go/env", Ini, MovedBy::File(&["GOENV"]))],
        prefixes: &[""],
        sources: &["goproxy", "gosumdb", "gonoproxy", "gonosumdb", "goprivate", "goinsecure"],
        paths: &[],
        texts: &["ar", "cc", "cgo-*", "cxx", "go111module", "goamd64", "goarch", "goarm*", "godebug", "goexperiment", "goflags", "goos", "gotoolchain", "govcs"],
    },
    Manager {
        programs: &["gem"],
        files: &[file(".gemrc", Yaml, MovedBy::File(&["GEMRC"])), file(".config/gem/gemrc", Yaml, Nothing)],
        prefixes: &[],
        sources: &[":sources", "sources"],
        paths: &["*ssl-ca-cert"],
        texts: &["gem", ":gem", "install", ":install", "update", ":update"],
    },
    Manager {
        programs: &["bundle", "bundler"],
        files: &[file(".bundle/config", Yaml, MovedBy::File(&["BUNDLE_USER_CONFIG"]))],
        prefixes: &[""],
        sources: &["bundle-mirror--*"],
        paths: &["bundle-ssl-ca-cert"],
        texts: &["bundle-bin", "bundle-build--*", "bundle-gem--*", "bundle-only", "bundle-path", "bundle-with", "bundle-without"],
    },
    Manager {
        programs: &["conda", "mamba", "micromamba"],
        files: &[
            file(".condarc", Yaml, MovedBy::File(&["CONDARC"])),
            file(".conda/.condarc", Yaml, Nothing),
            file(".config/conda/.condarc", Yaml, Nothing),
            file(".mambarc", Yaml, MovedBy::File(&["MAMBARC"])),
        ],
        prefixes: &["conda-", "mamba-"],
        sources: &["*channels", "channel-alias", "custom-*channels.*", "mirrored-channels.*"],
        paths: &["ssl-verify"],
        texts: &["channel-priority", "create-default-packages", "env-prompt", "pinned-packages", "solver", "subdir"],
    },
    Manager {
        programs: &["mvn", "mvnw", "./mvnw"],
        files: &[file(".m2/settings.xml", Maven, Nothing)],
        prefixes: &[],
        sources: &["mirrors.mirror.url", "profiles.profile.*repository.url"],
        paths: &[],
        texts: &[
            "activeprofiles.*", "mirrors.mirror.*", "plugingroups.*", "profiles.profile.id",
            "profiles.profile.activation.*", "profiles.profile.*repository.*", "profiles.profile.properties.maven.*",
        ],
    },
    Manager {
        programs: &["cargo"],
        files: &[
            file(".cargo/config", Toml, Toolchain("CARGO_HOME")),
            file(".cargo/config.toml", Toml, Toolchain("CARGO_HOME")),
        ],
        prefixes: &["cargo-"],
        sources: &["registries*index", "source.*.registry", "registries*protocol"],
        paths: &["http*cainfo"],
        texts: &["alias.*", "build.*", "cargo-new.*", "patch.*", "profile.*", "registry.default", "resolver.*", "source.*", "target.*", "term.*", "unstable.*"],
    },
    // What many programs read, or only from the environment.
    Manager {
        programs: &["curl", "git", "node", "npm", "pip", "python", "python3", "rustup", "uv"],
        files: &[],
        prefixes: &[""],
        sources: &[
            "corepack-npm-registry", "electron-mirror", "mvnw-repourl", "nodejs-org-mirror", "nvm-nodejs-org-mirror",
            "pipenv-pypi-mirror", "playwright-download-host", "rustup-dist-server", "rustup-update-root",
        ],
        paths: &[
            "curl-ca-bundle", "deno-cert", "git-ssl-cainfo", "git-ssl-capath", "nix-ssl-cert-file",
            "node-extra-ca-certs", "requests-ca-bundle", "ssl-cert-dir", "ssl-cert-file",
        ],
        texts: &[],
    },
];

/// Keys that are left out without a word: they say who the user is, or lead to what only the host
/// has, and the sandbox has its own.
#[rustfmt::skip]
pub(super) const HOSTS_OWN: &[&str] = &[
    "*cache*", "*cert", "*certfile", "*email", "*http-basic*", "*keyfile", "*keyring*", "*lastupdatecheck",
    "*proxies*", "*proxy*", "*store*dir", "*username", "index.authenticate", "servers.*",
];
