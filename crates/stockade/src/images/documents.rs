//! The fields that an import reads of an image's JSON documents.
//!
//! The `oci-spec` crate has them all, but switches on the regex engine's Unicode tables, which every
//! start of `stockade` would then relocate.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;

/// An entry of the `manifest.json` that `docker save` writes.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Saved {
    pub config: PathBuf,
    pub repo_tags: Option<Vec<String>>,
    pub layers: Vec<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Index {
    pub manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
pub(super) struct Manifest {
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub platform: Option<Platform>,
    annotations: Option<HashMap<String, String>>,
}

impl Descriptor {
    pub fn tag(&self) -> Option<&String> {
        (self.annotations.as_ref()?).get("org.opencontainers.image.ref.name")
    }
}

#[derive(Deserialize)]
pub(super) struct Platform {
    pub os: String,
    pub architecture: String,
}

impl Platform {
    pub fn is_ours(&self) -> bool {
        // Images have Go's names for processors.
        let ours = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            same => same,
        };
        self.os == "linux" && self.architecture == ours
    }
}

#[derive(Deserialize)]
pub(super) struct Configuration {
    #[serde(flatten)]
    pub platform: Platform,
    pub config: Option<Settings>,
    pub rootfs: Rootfs,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Settings {
    pub env: Option<Vec<String>>,
    pub working_dir: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Rootfs {
    pub diff_ids: Vec<String>,
}
