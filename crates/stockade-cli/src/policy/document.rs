//! Reads a policy in TOML.

use std::path::PathBuf;

use stockade::SandboxError;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::keys::{Key, Shape};
use super::setting::Value;
use super::source::intact;
use super::{Keys, Problem, Setting, Source, expand};

type KeyValue<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

pub(super) fn settings(source: &Source) -> Result<Vec<Setting>, SandboxError> {
    settings_beside(source, None)
}

/// The same for a file that may have a `section` of another kind.
pub(super) fn settings_beside(
    source: &Source,
    section: Option<&str>,
) -> Result<Vec<Setting>, SandboxError> {
    let table = DeTable::parse(&source.text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let recovery = advice(&source.text, offset);
        source.refuse_at(offset, Problem::new(error.message(), recovery))
    })?;
    let (keys, mut settings) = (Keys::new(), Vec::new());
    let mut seen = Vec::new();
    for (name, value) in in_order(table.get_ref()) {
        if section == Some(name.get_ref()) {
            continue;
        }
        let at_name = |problem| source.refuse_at(name.span().start, problem);
        let key = keys
            .find(name.get_ref())
            .map_err(|problem| at_name(as_section(problem, value)))?;
        if seen.contains(&&key.name) {
            let subject = format!("'{}' is given twice", key.name);
            return Err(at_name(Problem::new(subject, "keep one spelling")));
        }
        seen.push(&key.name);
        if let (DeValue::Table(targets), "target") = (value.get_ref(), key.name.as_str()) {
            for target in in_order(targets) {
                settings.extend(target_runner(target, source)?);
            }
            continue;
        }
        for (offset, text) in values(key, value) {
            let setting = text.and_then(|text| setting(key, text, source));
            let checked = setting.and_then(|it| keys.check(std::slice::from_ref(&it)).map(|()| it));
            settings.push(checked.map_err(|problem| source.refuse_at(offset, problem))?);
        }
    }
    keys.check(&settings)
        .map_err(|problem| source.refuse(problem))?;
    Ok(settings)
}

/// One `[target.TRIPLE]` section, whose only key is `runner`.
fn target_runner(
    (triple, section): KeyValue<'_>,
    source: &Source,
) -> Result<Option<Setting>, SandboxError> {
    let wrong = |offset, subject: String| {
        source.refuse_at(
            offset,
            Problem::new(
                subject,
                "write [target.TRIPLE], and under it runner = \"PROGRAM\"",
            ),
        )
    };
    let name = triple.get_ref();
    let keys = section.get_ref().as_table().filter(|_| !name.contains('='));
    let keys = keys.ok_or_else(|| {
        wrong(
            triple.span().start,
            format!("'{name:.64}' is not a target's section"),
        )
    })?;
    let mut runner = None;
    for (key, value) in in_order(keys) {
        let offset = key.span().start;
        let text = match (&**key.get_ref(), value.get_ref().as_str()) {
            ("runner", Some(text)) if !text.is_empty() => text,
            ("runner", _) => return Err(wrong(offset, "'runner' is not one program".into())),
            (other, _) => return Err(wrong(offset, format!("unknown key '{other:.64}'"))),
        };
        let program = intact(text).and_then(|text| program(text, source));
        let program = program.map_err(|problem| source.refuse_at(offset, problem))?;
        runner = Some(Setting::new(
            "target-runner",
            format!("{name}={}", program.display()),
        ));
    }
    Ok(runner)
}

fn program(text: &str, source: &Source) -> Result<PathBuf, Problem> {
    match text.contains('/') {
        true => expand(text, &source.directory),
        false => Ok(text.into()),
    }
}

/// Text pasted from a page or a word processor looks right and is not.
fn advice(text: &str, offset: usize) -> &'static str {
    let line = text
        .get(..offset)
        .map_or(0, |before| before.matches('\n').count());
    let line = text.lines().nth(line).unwrap_or_default();
    if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "replace the no-break space on that line with an ordinary one"
    } else if line.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes on that line with straight ones"
    } else {
        "correct the TOML; text needs quotes, as in memory = \"2G\""
    }
}

fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<KeyValue<'a>> {
    let mut entries: Vec<KeyValue<'a>> = table.iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries
}

fn as_section(problem: Problem, value: &Spanned<DeValue<'_>>) -> Problem {
    match value.get_ref().is_table() {
        true => Problem::new(
            problem.subject,
            format!("keys go at the top, in no section; {}", problem.recovery),
        ),
        false => problem,
    }
}

/// The value of each flag that a key stands for, with where it is.
type Values = Vec<(usize, Result<Value, Problem>)>;

fn values(key: &Key, value: &Spanned<DeValue<'_>>) -> Values {
    let wrong = |found: &DeValue<'_>| {
        let recovery = match key.shape {
            Shape::Switch => "write true or false, without quotes",
            Shape::Single => "write one value, as you would after the flag",
            Shape::List => "write a list of values, each as you would after the flag",
        };
        Problem::new(
            format!("'{}' cannot take this {}", key.name, found.type_str()),
            recovery,
        )
    };
    let text = |value: &DeValue<'_>| scalar(value).ok_or_else(|| wrong(value));
    let as_value = |text: String| Value::Text(text.into());
    let one =
        |value: &Spanned<DeValue<'_>>| (value.span().start, text(value.get_ref()).map(as_value));
    let pair = |(name, value): KeyValue<'_>| {
        let joined = match value.get_ref() {
            _ if name.get_ref().contains('=') => Err(Problem::new(
                "a name cannot hold '='",
                "write NAME = \"VALUE\"",
            )),
            DeValue::Boolean(true) => Ok(name.get_ref().to_string()),
            other => text(other).map(|text| format!("{}={text}", name.get_ref())),
        };
        (name.span().start, joined.map(as_value))
    };
    match (key.shape, value.get_ref()) {
        (Shape::Switch, &DeValue::Boolean(is_on)) => {
            vec![(value.span().start, Ok(Value::Switch(is_on)))]
        }
        (Shape::Switch, other) => vec![(value.span().start, Err(wrong(other)))],
        (Shape::List, DeValue::Array(items)) => items.iter().map(one).collect(),
        (Shape::List, DeValue::Table(table)) if key.is_pair => {
            in_order(table).into_iter().map(pair).collect()
        }
        _ => vec![one(value)],
    }
}

fn scalar(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => {
            let number = i128::from_str_radix(number.as_str(), number.radix());
            number.ok().map(|number| number.to_string())
        }
        DeValue::Float(number) => Some(number.as_str().into()),
        _ => None,
    }
}

fn setting(key: &Key, value: Value, source: &Source) -> Result<Setting, Problem> {
    let name = key.name.clone();
    let Value::Text(text) = &value else {
        return Ok(Setting { name, value });
    };
    Ok(match intact(&text.to_string_lossy())? {
        text if key.is_path => Setting::new(&name, expand(text, &source.directory)?),
        text if key.is_program => Setting::new(&name, program(text, source)?),
        text => Setting::new(&name, text),
    })
}
