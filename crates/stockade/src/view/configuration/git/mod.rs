//! Git's configuration as it holds for the user: the global files, all that they include, the
//! environment's settings, and the files that any of these name.

mod conditions;

mod signing;
mod variables;

use std::env;
use std::path::{Path, PathBuf};

use super::sources::{Homes, Source, Unusable};
use crate::base::git::{Setting, config};
use crate::base::os::{from_bytes, slashed};
use crate::base::resolve::real_path_of;
use crate::view::configuration::git_filter::{Verdict, judge};
use crate::view::differences::MetBy;
use crate::view::git::own_directory;
use crate::view::{Entry, View};
use conditions::GitDir;
pub use signing::Signing;

/// Git's own limit.
const MAX_DEPTH: usize = 10;
const MAX_FILES: usize = 200;

#[rustfmt::skip]
const PASSED: &[&str] = &[
    "GIT_ATTR_NOSYSTEM", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME", "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME", "GIT_CONFIG_NOSYSTEM", "GIT_DEFAULT_HASH", "GIT_DEFAULT_REF_FORMAT",
    "GIT_LFS_SKIP_SMUDGE",
];

/// The settings that name a file or a directory, with the value that stands for having none.
/// Where there is no such value, the setting is left out.
const NAMING: &[(&str, &str, Option<&str>)] = &[
    ("blame", "ignorerevsfile", None),
    ("commit", "template", None),
    ("core", "attributesfile", Some("/dev/null")),
    ("core", "excludesfile", Some("/dev/null")),
    ("core", "hookspath", Some("/dev/null")),
    ("diff", "orderfile", None),
    ("format", "signaturefile", None),
    ("fsck", "skiplist", None),
    ("http", "sslcainfo", None),
    ("http", "sslcapath", None),
    ("init", "templatedir", None),
    ("mailmap", "file", None),
];

/// A file of settings on its way inside.
struct Carried {
    /// As git would open it on the host. Its relative includes start from there.
    path: PathBuf,
    place: Option<PathBuf>,
    settings: Vec<Setting>,
}

/// Where some settings were found.
#[derive(Clone, Copy, Default)]
struct Origin<'a> {
    file: Option<(&'a Path, &'a Source)>,
    depth: usize,
    /// Whether a condition on the way here is known to be false in the workspace.
    is_dormant: bool,
}

impl Origin<'_> {
    fn is_doubtful(&self) -> bool {
        self.file.is_some_and(|(_, source)| source.is_doubtful)
    }
}

struct Carrier<'a> {
    view: &'a mut View,
    homes: &'a Homes,
    files: Vec<Carried>,
    /// The settings that hold in the workspace, in order.
    effective: Vec<Setting>,
    reads_left: usize,
}

pub(super) fn carry(view: &mut View, homes: &Homes) {
    view.variables.extend(PASSED);
    let mut carrier = Carrier {
        view,
        homes,
        files: Vec::new(),
        effective: Vec::new(),
        reads_left: MAX_FILES,
    };
    carrier.carry_global_files();
    let mut from_variables = variables::read();
    if let Some(directory) = env::var_os("GIT_TEMPLATE_DIR") {
        let value = directory.as_encoded_bytes();
        from_variables.extend(Setting::named(b"init.templatedir", Some(value)));
    }
    let mut from_variables = carrier.carry_settings(from_variables, Origin::default());
    for name in ["git/ignore", "git/attributes"] {
        let (path, inside) = (homes.host_config.join(name), homes.inside_config.join(name));
        carrier.show(&path, &inside, Origin::default());
    }

    let signing = Signing::new(carrier.view, &homes.host, &carrier.effective);
    for mut file in carrier.files {
        file.settings.retain(|setting| !signing.forbids(setting));
        if let Some(place) = file.place.filter(|_| !file.settings.is_empty()) {
            let contents = config::render(&file.settings);
            view.entries.set(place, Entry::File(contents));
        }
    }
    from_variables.retain(|setting| !signing.forbids(setting));
    (view.settings.variables).extend(variables::write(&from_variables));
    view.settings.signing = signing;
}

impl Carrier<'_> {
    fn carry_global_files(&mut self) {
        let Homes {
            host,
            host_config,
            inside,
            inside_config,
        } = self.homes;
        let named =
            |variable| Some(std::path::absolute(env::var_os(variable)?).unwrap_or_default());
        let paths = match named("GIT_CONFIG_GLOBAL") {
            Some(path) => [PathBuf::new(), path],
            None => [host_config.join("git/config"), host.join(".gitconfig")],
        };
        let places = [inside_config.join("git/config"), inside.join(".gitconfig")];
        for (path, place) in paths.into_iter().zip(&places) {
            self.add_file(path, self.view.vacancy(place));
        }
        // Another system file comes just before the global ones, so it can be included from there.
        let is_off = env::var("GIT_CONFIG_NOSYSTEM").is_ok_and(|it| config::is_true(&it));
        if let Some(system) = named("GIT_CONFIG_SYSTEM").filter(|_| !is_off) {
            let include = Setting::named(b"include.path", Some(&slashed(&system)));
            self.files[0].settings =
                self.carry_settings(Vec::from_iter(include), Origin::default());
            (self.view.settings.variables).push(("GIT_CONFIG_NOSYSTEM".into(), "1".into()));
        }
        // Where a grant shows the host's `~/.gitconfig`, only the variable can set that aside.
        let Carried { path, place, .. } = &self.files[1];
        let is_usable = || !path.is_file() || self.view.shows(&real_path_of(path));
        if place.is_none() && named("GIT_CONFIG_GLOBAL").is_some() && is_usable() {
            self.view.variables.push("GIT_CONFIG_GLOBAL");
        }
        for (index, place) in places.iter().enumerate() {
            let settings = self.carry_file(index, Origin::default());
            let file = &mut self.files[index];
            file.settings.extend(settings);

            let is_lost =
                file.place.is_none() && !self.view.variables.contains(&"GIT_CONFIG_GLOBAL");
            if is_lost
                && !file.settings.is_empty()
                && real_path_of(&file.path) != real_path_of(place)
            {
                let (path, place) = (file.path.display(), place.display());
                let note = format!("{path} is not used, as the grant shows {place} in its place");
                self.view.differs(MetBy::Git, note);
            }
        }
    }

    fn add_file(&mut self, path: PathBuf, place: Option<PathBuf>) -> usize {
        let settings = Vec::new();
        self.files.push(Carried {
            path,
            place,
            settings,
        });
        self.files.len() - 1
    }

    fn carry_file(&mut self, index: usize, outer: Origin<'_>) -> Vec<Setting> {
        let path = self.files[index].path.clone();
        let source = self.view.read_source(&path, outer.is_doubtful());
        let read = source.and_then(|source| {
            self.reads_left = self.reads_left.checked_sub(1).ok_or(Unusable::Unreadable)?;
            let settings = config::parse(&source.bytes).ok_or(Unusable::Unreadable)?;
            Ok((source, settings))
        });
        match read {
            Ok((source, settings)) => {
                let origin = Origin {
                    file: Some((&path, &source)),
                    depth: outer.depth + 1,
                    ..outer
                };
                self.carry_settings(settings, origin)
            }
            Err(why) => {
                self.note(why, &path, outer);
                Vec::new()
            }
        }
    }

    fn carry_settings(&mut self, settings: Vec<Setting>, origin: Origin<'_>) -> Vec<Setting> {
        let mut carried = Vec::new();
        for setting in settings {
            match judge(&setting) {
                Verdict::Carry(it) if it.key == "path" && it.section.starts_with("include") => {
                    carried.extend(self.carry_include(it, origin));
                }
                Verdict::Carry(setting) => {
                    (self.effective).extend((!origin.is_dormant).then(|| setting.clone()));
                    carried.extend(self.with_named_file(setting, origin));
                }
                Verdict::Tainted if !origin.is_dormant => self.note_tainted(&setting),
                Verdict::Tainted | Verdict::Credential => {}
            }
        }
        carried
    }

    /// Carries the included file, and returns the settings that include it inside.
    fn carry_include(&mut self, mut include: Setting, origin: Origin<'_>) -> Vec<Setting> {
        let beside = origin.file.and_then(|(path, _)| path.parent());
        let path = self.expand(&include, &self.homes.host);
        let path = beside.map_or(path.clone(), |directory| directory.join(path));
        if !path.is_file() || origin.depth > MAX_DEPTH {
            // Without mounts, git would find the host's own file, and fail to read it.
            return Vec::from_iter(include.text().starts_with("~/").then_some(include));
        }
        let condition = String::from_utf8_lossy(include.subsection.as_deref().unwrap_or_default());
        let real = origin.file.map(|(_, source)| &*source.real);
        let condition = GitDir::parse(&condition, real, &self.homes.host);
        let holds = |condition: &GitDir| {
            let mut workspace = self.view.workspace.iter();
            workspace.any(|tree| condition.matches(&own_directory(tree)))
        };
        let is_dormant = origin.is_dormant || !condition.as_ref().is_none_or(holds);

        let known = (self.files.iter().skip(2)).position(|file| file.path == path);
        let index = match known {
            Some(position) => position + 2,
            None => self.add_file(path.clone(), self.place_for(&path)),
        };
        self.files[index].settings = self.carry_file(
            index,
            Origin {
                is_dormant,
                ..origin
            },
        );
        // The home has another path on some backends, and only `~` leads there on all.
        let place = self.files[index].place.as_ref();
        if let Some(Ok(place)) = place.map(|place| place.strip_prefix(&self.homes.inside)) {
            include.value = Some([b"~/", &*slashed(place)].concat());
        }
        let Some(condition) = condition else {
            return vec![include];
        };
        let own = condition
            .rewritten()
            .map(Into::into)
            .or(include.subsection.clone());
        let others = condition.elsewhere(self.view).into_iter().map(Into::into);
        let under = |condition| Setting {
            subsection: Some(condition),
            ..include.clone()
        };
        own.into_iter().chain(others).map(under).collect()
    }

    /// An included file keeps its own path if that is free and in the home directory.
    fn place_for(&self, path: &Path) -> Option<PathBuf> {
        let other = (self.homes.inside).join(format!(".gitconfig.d/{}", self.files.len()));
        let is_free = |place: &PathBuf| {
            let is_taken = self.files.iter().any(|it| it.place.as_ref() == Some(place));
            place.starts_with(&self.homes.inside) && !is_taken
        };
        let mut places = [path, &other]
            .into_iter()
            .filter_map(|it| self.view.vacancy(it));
        places.find(is_free)
    }

    /// Shows the file that the setting names, if it names one.
    fn with_named_file(&mut self, setting: Setting, origin: Origin<'_>) -> Option<Setting> {
        let mut naming = NAMING.iter();
        let found =
            naming.find(|(section, key, _)| setting.section == *section && setting.key == *key);
        let Some((.., nothing)) = found else {
            return Some(setting);
        };
        let path = self.expand(&setting, &self.homes.host);
        match self.show(&path, &self.expand(&setting, &self.homes.inside), origin) {
            true => Some(setting),
            false => nothing.map(|nothing| Setting {
                value: Some(nothing.into()),
                ..setting
            }),
        }
    }

    /// Whether `inside` is now as `path` is on the host. A relative path needs nothing.
    fn show(&mut self, path: &Path, inside: &Path, origin: Origin<'_>) -> bool {
        let shown = self.view.show_named(path, inside, origin.is_doubtful());
        shown
            .inspect_err(|&why| self.note(why, path, origin))
            .err()
            .is_none_or(|why| why == Unusable::Absent)
    }

    /// A setting's value as a path.
    fn expand(&self, setting: &Setting, home: &Path) -> PathBuf {
        let value = setting.value.as_deref().unwrap_or_default();
        let value = value.strip_prefix(b":(optional)").unwrap_or(value);
        let path = PathBuf::from(from_bytes(value).into_owned());
        path.strip_prefix("~")
            .map_or(path.clone(), |rest| home.join(rest))
    }

    fn note(&mut self, why: Unusable, path: &Path, origin: Origin<'_>) {
        if why.is_news() && !origin.is_dormant {
            self.view
                .differs(MetBy::Git, format!("git's {}", why.note(path)));
        }
    }

    fn note_tainted(&mut self, setting: &Setting) {
        // The subsection may be where the credential is.
        let name = setting.pattern();
        let note = format!("git's {name} is left out, as it seems to hold a credential");
        match &*setting.section {
            "alias" => self
                .view
                .differs(MetBy::GitAlias(setting.key.clone()), note),
            _ => self.view.differs(MetBy::Git, note),
        }
    }
}
