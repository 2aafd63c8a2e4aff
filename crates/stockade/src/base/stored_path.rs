//! Paths in JSON. A path need not be Unicode, so `%` and each invalid byte are written as `%XX`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serializer};

use crate::base::os::from_bytes;

pub fn encode(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(&chunk.valid().replace('%', "%25"));
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

/// A text that is no such encoding stands for itself.
#[cfg(target_os = "linux")]
pub fn path_of(text: &str) -> PathBuf {
    decode::<serde::de::value::Error>(text).unwrap_or_else(|_| text.into())
}

fn decode<E: serde::de::Error>(text: &str) -> Result<PathBuf, E> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let (digits, rest) = part.split_at_checked(2).unwrap_or_default();
        bytes.push(u8::from_str_radix(digits, 16).map_err(E::custom)?);
        bytes.extend(rest.bytes());
    }
    Ok(from_bytes(&bytes).into_owned().into())
}

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&encode(path))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    decode(&String::deserialize(deserializer)?)
}

/// A list of paths.
pub mod list {
    use super::*;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| encode(path)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<PathBuf>, D::Error> {
        let texts = Vec::<String>::deserialize(deserializer)?;
        texts.iter().map(|text| decode(text)).collect()
    }
}

/// A map whose keys are paths.
pub mod keys {
    use std::collections::BTreeMap;

    use super::*;

    pub fn serialize<S: Serializer, V: serde::Serialize>(
        map: &BTreeMap<PathBuf, V>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_map(map.iter().map(|(path, value)| (encode(path), value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
        deserializer: D,
    ) -> Result<BTreeMap<PathBuf, V>, D::Error> {
        let map = BTreeMap::<String, V>::deserialize(deserializer)?;
        map.into_iter()
            .map(|(text, value)| Ok((decode(&text)?, value)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_as_they_were() {
        let path = PathBuf::from(&from_bytes(b"caf\xc3\xa9/100%41\xff\n"));
        assert_eq!(encode(&path), "café/100%2541%FF\n");
        assert_eq!(decode::<serde_json::Error>(&encode(&path)).unwrap(), path);
        assert!(decode::<serde_json::Error>("cut%4").is_err());
    }
}
