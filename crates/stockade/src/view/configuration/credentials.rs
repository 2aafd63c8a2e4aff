//! Recognising a credential in a setting's name, in a URL, or in a line for a shell.

use std::ops::Range;

/// A name that holds one of these names a credential.
#[rustfmt::skip]
const IN_A_NAME: &[&str] = &[
    "authoriz", "bearer", "cookie", "credential", "extraheader", "oauth", "passphrase", "passw",
    "secret", "token",
];

/// So does one that ends with one of these.
const ENDING_A_NAME: &[&str] = &["auth", "key", "pass", "pwd", "-pat", "_pat"];

/// How the tokens of well-known services start.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "AIza", "AKIA", "eyJ", "gho_", "ghp_", "ghr_", "ghs_", "ghu_", "github_pat_", "glpat-", "hf_",
    "pypi-Ag", "sk-", "sk_", "xoxb-", "xoxp-",
];

/// Aliases use git's empty tree, whose name looks like a token.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    IN_A_NAME.iter().any(|part| name.contains(part))
        || ENDING_A_NAME.iter().any(|end| name.ends_with(end))
        || matches!(&*name, "pat" | "jwt" | "sig" | "signature")
}

/// Whether the text of a setting with this name seems to be a credential, or to hold one. It is no
/// stable interface.
#[doc(hidden)]
pub fn is_credential(name: &str, value: &str) -> bool {
    // Such a setting may instead name a variable, a program or a way to log in.
    let is_word = !value.contains(|it: char| it.is_ascii_digit()) && value.len() < 32;
    let is_reference = value.starts_with(['$', '/', '~', '{']) || is_word;
    let is_password = name.to_ascii_lowercase().contains("passw");
    (is_secret_name(name) && (is_password || !is_reference)) || holds_secret(value)
}

fn looks_like_token(text: &str) -> bool {
    let count = |text: &str, test: fn(&u8) -> bool| text.bytes().filter(test).count();
    let is_random = |run: &str| {
        let digits = count(run, u8::is_ascii_digit);
        run.len() >= 16 && digits >= 2 && digits < run.len() && run != EMPTY_TREE
    };
    let is_uuid = text.len() == 36 && count(text, u8::is_ascii_hexdigit) == 32;
    let has_prefix = |prefix: &&str| text.strip_prefix(prefix).is_some_and(|it| it.len() >= 4);
    let mut runs = text.split(|it: char| !it.is_ascii_alphanumeric());
    is_uuid || PREFIXES.iter().any(has_prefix) || runs.any(is_random)
}

/// The parts of `SCHEME://USER@HOST/REST`.
pub(super) struct Url<'a> {
    pub scheme: &'a str,
    pub user: Option<&'a str>,
    /// With its port.
    host: &'a str,
    pub rest: &'a str,
}

impl<'a> Url<'a> {
    pub fn parse(text: &'a str) -> Option<Url<'a>> {
        let (scheme, rest) = text.split_once("://")?;
        let is_scheme =
            (scheme.chars()).all(|it| it.is_ascii_alphanumeric() || "+-.*".contains(it));
        let (authority, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = match authority.rsplit_once('@') {
            Some((user, host)) => (Some(user), host),
            None => (None, authority),
        };
        (is_scheme && !text.contains(char::is_whitespace)).then_some(Url {
            scheme,
            user,
            host,
            rest,
        })
    }

    /// `HOST:PORT`, if it is reached over HTTP.
    pub fn destination(&self) -> Option<String> {
        let port = match self.scheme.rsplit('+').next()? {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        let has_port = self.host.contains(':') && !self.host.ends_with(']');
        Some(if has_port {
            self.host.into()
        } else {
            format!("{}:{port}", self.host)
        })
    }

    /// The URL without its user and password, or `None` if a credential is elsewhere in it.
    fn cleaned(&self) -> Option<String> {
        let Url {
            scheme, host, rest, ..
        } = self;
        // What seems a port is the start of a password that has a slash in it.
        let port = host.rsplit_once(':').map_or("", |(_, port)| port);
        let is_port =
            port.ends_with(']') || port.chars().all(|it| it.is_ascii_digit() || it == '*');
        let has_late_user = rest
            .match_indices('@')
            .any(|(at, _)| !rest[..at].ends_with('/'));
        let after_host = format!("{host}{rest}");
        let (path, query) = after_host
            .split_once(['?', '#'])
            .unwrap_or((&after_host, ""));
        let in_path = *scheme != "file"
            && (path.split('/').skip(1).any(looks_like_token) || path.contains("/t/"));
        if !is_port || (has_late_user && !port.is_empty()) || in_path || holds_secret(query) {
            return None;
        }
        // Over HTTP a user with no password is often a token.
        let is_account =
            |user: &&str| *user == "*" || (scheme.contains("ssh") && !user.contains(':'));
        let user = self.user.filter(is_account).map(|user| format!("{user}@"));
        Some(format!(
            "{scheme}://{}{after_host}",
            user.unwrap_or_default()
        ))
    }
}

/// A value as it may be carried: a URL loses its user and password. `None` if it cannot be.
pub(super) fn cleaned(value: &str) -> Option<String> {
    match Url::parse(value) {
        Some(url) if value.matches("://").count() == 1 => url.cleaned(),
        _ => (!holds_secret(value)).then(|| value.into()),
    }
}

/// Where each URL is in a list of them.
pub(super) fn urls_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_separator = |it: char| it.is_ascii_whitespace() || ",|\"'".contains(it);
    let mut next = 0;
    text.split(is_separator).filter_map(move |word| {
        let start = next;
        next += word.len() + 1;
        let (scheme, _) = word.split_once("://")?;
        let lead = scheme.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || it == '+');
        let closes_list = word.ends_with(']') && !word.contains("//[");
        Some(start + lead.len()..start + word.len() - usize::from(closes_list))
    })
}

/// The same for text that may have several URLs in it.
pub(super) fn cleaned_urls(text: &str) -> Option<String> {
    let (mut kept, mut end) = (String::new(), 0);
    // An `@` that follows a URL ends a password that has a separator in it.
    let between =
        |from: usize, to: usize| Some(&text[from..to]).filter(|it| from == 0 || !it.contains('@'));
    for at in urls_in(text) {
        kept += between(end, at.start)?;
        end = at.end;
        kept += &Url::parse(&text[at])?.cleaned()?;
    }
    kept += between(end, text.len())?;
    (!holds_secret(&kept)).then_some(kept)
}

/// Whether free text, such as a command line, seems to have a credential in it.
pub(super) fn holds_secret(text: &str) -> bool {
    let is_separator = |it: char| it.is_whitespace() || "\"'`;|(),\\".contains(it);
    let words = text.split(is_separator);
    let words: Vec<&str> = words
        .filter(|word| !matches!(*word, "" | "=" | ":"))
        .collect();
    let following = words.iter().skip(1).chain(&[""]);
    (words.iter().zip(following)).any(|(word, next)| word_holds_secret(word, next))
}

fn word_holds_secret(word: &str, next: &str) -> bool {
    if let Some((before, _)) = word.split_once("://") {
        let lead = before.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || it == '*');
        let url = &word[lead.len()..];
        let cleaned = Url::parse(url).and_then(|url| url.cleaned());
        return cleaned.as_deref() != Some(url) || word_holds_secret(lead, url);
    }
    let has_password = |text: &str| text.split_once(':').is_some_and(|(_, it)| !it.is_empty());
    let gives_user = match word {
        "-u" | "--user" | "--proxy-user" => has_password(next),
        _ if word.starts_with("-u") || word.starts_with("--user=") => has_password(word),
        // `@{upstream}` and `%C@` belong to git.
        _ => word.split_once('@').is_some_and(|(user, host)| {
            has_password(user) && !user.contains('%') && host.starts_with(char::is_alphanumeric)
        }),
    };
    let is_path = |piece: &str| piece.trim_start_matches('!').starts_with(['/', '~']);
    let pieces: Vec<&str> = word.split(['=', ':', '&', '?']).collect();
    let is_assigned = |(position, name): (usize, &&str)| {
        let (value, shortest) = match pieces.get(position + 1) {
            Some(&"") => (next, 1),
            Some(value) => (*value, 1),
            None if name.starts_with('-') => (next, 1),
            None => (next, 6),
        };
        let is_literal = value.len() >= shortest && !value.starts_with(['$', '-', '&']);
        is_literal && !name.contains(['/', '$']) && is_secret_name(name)
    };
    gives_user
        || word.ends_with("sshpass")
        || pieces.iter().enumerate().any(is_assigned)
        || (pieces.iter()).any(|piece| !is_path(piece) && looks_like_token(piece))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_user_or_is_left_out() {
        for (url, expected) in [
            (
                "https://me:pw@a.test:8443/x/",
                Some("https://a.test:8443/x/"),
            ),
            ("https://only@a.test", Some("https://a.test")),
            (
                "https://me:p@w@a.test/@scope",
                Some("https://a.test/@scope"),
            ),
            ("ssh://git@a.test/x", Some("ssh://git@a.test/x")),
            ("ssh://git:pw@a.test/x", Some("ssh://a.test/x")),
            (
                "http://[::1]/simple?page=2",
                Some("http://[::1]/simple?page=2"),
            ),
            ("git@a.test:", Some("git@a.test:")),
            ("me:pw@a.test:8080", None),
            ("https://me:p/w@a.test/", None),
            ("https://me:12/w@a.test/", None),
            ("https://a.test/simple?private_token=x", None),
            ("https://a.test?key=x", None),
            ("https://a.test/t/x/channel", None),
            ("https://a.test/Zk3Jd8sLq0PwX7vB2nRt/me/", None),
            ("https://a.test,https://me:pw@b.test", None),
        ] {
            assert_eq!(cleaned(url).as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn a_command_line_is_judged_by_what_it_gives() {
        for line in [
            "!curl -H 'Authorization: token x' a.test",
            "!curl -H \"PRIVATE-TOKEN: x\" a.test",
            "!GITHUB_TOKEN=x gh pr list",
            "!tool --password x",
            "!curl -u me:pw a.test",
            "push https://me:pw@a.test/x",
            "!f() { git push --repo=https://x@a.test; }; f",
            "!echo ghp_madeUp | gh auth login",
            "!tool 0a1b2c3d4e5f60718293a4b5c6d7e8f901234567",
            "-c http.extraHeader=X:y fetch",
            "!sshpass -p x ssh a.test",
        ] {
            assert!(holds_secret(line), "{line}");
        }
        for line in [
            "log --graph --pretty=format:'%Cred%h%Creset -%C(yellow)%d %s <%an>' --author=me",
            "push -u origin HEAD:main",
            "log @{u}..HEAD --format=%H:%ae",
            "git-lfs clean -- %f",
            "!cd $PWD && pwd && git grep -i password",
            "!TOKEN=$TOKEN tool https://a.test/compare?expand=1",
            "/nix/store/0c0fdi1x2y3z4w5v6u7t8s9r0q1p2o3n-git-lfs/bin/git-lfs filter-process",
            "diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
        ] {
            assert!(!holds_secret(line), "{line}");
        }
    }
}
