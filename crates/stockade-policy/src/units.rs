//! Sizes and durations as people write them.

use std::time::Duration;

use crate::SandboxError;

const SIZE_PREFIXES: [&str; 5] = ["", "K", "M", "G", "T"];
const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// Reads `512`, `1.5G`, `2gb` or `2 GiB` as bytes. Every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, SandboxError> {
    size(text.trim()).ok_or_else(|| {
        SandboxError::invalid_args(
            "read a size",
            format!("'{text}' is not one"),
            "write a number with K, M, G or T, such as 512M or 2G",
        )
    })
}

/// Reads `90`, `1.5s`, `10m` or `1h30m` as a duration of up to a year. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, SandboxError> {
    let usable = |duration: &Duration| !duration.is_zero() && *duration <= LONGEST;
    duration(text.trim()).filter(usable).ok_or_else(|| {
        SandboxError::invalid_args(
            "read a duration",
            format!("'{text}' is not a duration from 1ms to a year"),
            "write a number with ms, s, m, h or d, such as 30s or 10m",
        )
    })
}

/// Writes a size with the largest unit that divides it, so that `parse_size` reads it back.
pub fn format_size(bytes: u64) -> String {
    let power = match bytes {
        0 => 0,
        _ => (bytes.trailing_zeros() as usize / 10).min(SIZE_PREFIXES.len() - 1),
    };
    format!("{}{}", bytes >> (10 * power), SIZE_PREFIXES[power])
}

/// Writes a size for a person to read, such as `11.7 GiB`. It is rounded, so it is not for flags.
pub fn human_size(bytes: u64) -> String {
    let tenths = |power: usize| (u128::from(bytes) * 10 + (1 << (10 * power)) / 2) >> (10 * power);
    let largest = SIZE_PREFIXES.len() - 1;
    let power = (0..largest)
        .find(|&power| tenths(power) < 10_240)
        .unwrap_or(largest);
    let unit = match power {
        0 => "B".into(),
        _ => format!("{}iB", SIZE_PREFIXES[power]),
    };
    match (tenths(power) / 10, tenths(power) % 10) {
        (whole, 0) => format!("{whole} {unit}"),
        (whole, tenth) => format!("{whole}.{tenth} {unit}"),
    }
}

fn size(text: &str) -> Option<u64> {
    let (number, unit) = split_number(text);
    let unit = unit.to_ascii_uppercase();
    let prefix = match unit.strip_suffix("IB").or(unit.strip_suffix('I')) {
        Some("") => return None,
        Some(prefix) => prefix,
        None => unit.strip_suffix('B').unwrap_or(&unit),
    };
    let power = SIZE_PREFIXES.iter().position(|known| *known == prefix)?;
    scale(number, 1 << (10 * power))
}

fn duration(text: &str) -> Option<Duration> {
    if let (seconds, "") = split_number(text) {
        return scale(seconds, 1000).map(Duration::from_millis);
    }
    let (mut rest, mut millis) = (text, 0u64);
    while !rest.is_empty() {
        let (number, after) = split_number(rest);
        let letters = after.find(|c: char| !c.is_ascii_alphabetic());
        let (unit, after) = after.split_at(letters.unwrap_or(after.len()));
        let unit_millis = match unit.to_ascii_lowercase().as_str() {
            "ms" => 1,
            "s" | "sec" | "secs" | "second" | "seconds" => 1000,
            "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
            "h" | "hr" | "hour" | "hours" => 3_600_000,
            "d" | "day" | "days" => 86_400_000,
            _ => return None,
        };
        millis = millis.checked_add(scale(number, unit_millis)?)?;
        rest = after.trim_start();
    }
    Some(Duration::from_millis(millis))
}

fn split_number(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, rest) = text.split_at(end.unwrap_or(text.len()));
    (number, rest.trim_start())
}

/// A decimal number times `unit`, exactly and rounded down.
fn scale(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(unit.into())? / divisor).try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_sizes() {
        for text in ["2G", "2gb", "2 GiB", " 2Gi ", "2048M", "2147483648", "2.0g"] {
            assert_eq!(parse_size(text), Ok(2 << 30), "{text}");
        }
        assert_eq!(parse_size("1.5K"), Ok(1536));
        for bad in [
            "",
            "G",
            "-1",
            "1,5G",
            "1.2.3",
            "2X",
            "2iB",
            "1e3",
            "99999999T",
        ] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn writes_sizes_for_people() {
        for (bytes, expected) in [
            (0, "0 B"),
            (1023, "1023 B"),
            (1536, "1.5 KiB"),
            ((1 << 20) - 1, "1 MiB"),
            (256 << 20, "256 MiB"),
            (12_268_340 << 10, "11.7 GiB"),
            (u64::MAX, "16777216 TiB"),
        ] {
            assert_eq!(human_size(bytes), expected);
        }
    }

    #[test]
    fn reads_durations() {
        for text in ["90", "90s", "1.5m", "1m30s", "1 min 30 s", "90000ms"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        for bad in ["", "0", "0s", "-1s", "m", "1m30", "10x", "1:30", "400d"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn sizes_round_trip(count in 0..1u64 << 20, shift in 0..44u32) {
            prop_assert_eq!(parse_size(&format_size(count << shift)), Ok(count << shift));
        }

        #[test]
        fn any_text_is_read_or_refused(text in "[0-9.kmgsib é-]{0,50}") {
            for error in [parse_size(&text).err(), parse_duration(&text).err()].into_iter().flatten() {
                prop_assert_eq!(error.code(), "E_INVALID_ARGS");
            }
        }
    }
}
