//! A line's limits, which go no higher than the batch's.

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;
use stockade_policy::{DEFAULT_TIMEOUT, Limits, SandboxError, parse_size};

use super::Batch;
use crate::agent::fields::Fields;
use crate::request::{Command, usually_kept};

pub(super) const FIELDS: &[&str] = &[
    "memory",
    "cpus",
    "pids",
    "fuel",
    "max_output",
    "cpu_time_ms",
    "output_limit",
    "disk",
    "stack",
];

impl Batch {
    pub(super) fn limit(
        &self,
        fields: &Fields<'_>,
        timeout: Option<Duration>,
        command: &mut Command,
        limits: &mut Limits,
    ) -> Result<(), SandboxError> {
        let bytes = |value: &Value| whole(value).or_else(|| parse_size(value.as_str()?).ok());
        let size = |name| {
            fields.read(
                name,
                r#"a number of bytes, or a size such as "256M""#,
                bytes,
            )
        };
        let count = |name| fields.read(name, "a whole number", whole);
        let cpus = fields.read("cpus", "a number of cores", Value::as_f64)?;
        limits.memory = within("memory", size("memory")?, limits.memory)?;
        limits.cpus = within("cpus", cpus, limits.cpus)?;
        limits.pids = within("pids", count("pids")?, limits.pids)?;
        limits.fuel = within("fuel", count("fuel")?, limits.fuel)?;
        limits.output = within("output_limit", size("output_limit")?, limits.output)?;
        limits.disk = within("disk", size("disk")?, limits.disk)?;
        limits.stack = within("stack", size("stack")?, limits.stack)?;

        let most = self.max_output.unwrap_or(usually_kept(limits.output));
        let kept = size("max_output")?;
        within("max_output", kept, Some(most as u64))?;
        command.max_output = kept.map(|bytes| bytes as usize).or(self.max_output);
        let in_ms = |limit: Option<Duration>| limit.as_ref().map(Duration::as_millis);
        let cpu_time = fields.milliseconds("cpu_time_ms", 1)?;
        within("cpu_time_ms", in_ms(cpu_time), in_ms(limits.cpu_time))?;
        limits.cpu_time = cpu_time.or(limits.cpu_time);
        within("timeout_ms", in_ms(timeout), in_ms(self.timeout))?;
        command.timeout = Some(timeout.or(self.timeout).unwrap_or(DEFAULT_TIMEOUT));
        Ok(())
    }
}

/// Many writers of JSON spell a large whole number as `1e9` or `64.0`.
fn whole(value: &Value) -> Option<u64> {
    let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..u64::MAX as f64).contains(number);
    (value.as_u64()).or_else(|| Some(value.as_f64().filter(is_whole)? as u64))
}

/// What a line asks for, or else the batch's own limit.
fn within<T: PartialOrd + Display + Copy>(
    field: &str,
    asked: Option<T>,
    most: Option<T>,
) -> Result<Option<T>, SandboxError> {
    match (asked, most) {
        (Some(asked), Some(most)) if asked > most => {
            let flag = field.trim_end_matches("_ms").replace('_', "-");
            Err(SandboxError::denied(
                format!("raise `{field}` to {asked}"),
                format!("the batch allows {most}"),
                format!("lower it, or give the batch a higher --{flag}"),
            ))
        }
        _ => Ok(asked.or(most)),
    }
}
