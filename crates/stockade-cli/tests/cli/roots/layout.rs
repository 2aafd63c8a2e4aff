//! Makes images, in the OCI layout. The benchmarks use it too.

#![allow(dead_code)]

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

pub const ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") {
    "amd64"
} else {
    "arm64"
};

/// A tar archive whose names are written as given, however they are spelt.
#[derive(Clone, Default)]
pub struct Layer(pub Vec<u8>);

impl Layer {
    /// A shell and the usual programs.
    pub fn busybox() -> Layer {
        let ask = |line: &str| {
            let output = Command::new("sh").args(["-c", line]).output().unwrap();
            String::from_utf8(output.stdout).unwrap()
        };
        let (program, mut layer) = (ask("command -v busybox"), Layer::default());
        layer = layer.program("usr/bin/busybox", fs::read(program.trim()).unwrap());
        for library in ask(&format!("ldd {program}")).split_whitespace() {
            if let Some(name) = library.strip_prefix('/') {
                layer = layer.program(name, fs::read(library).unwrap());
            }
        }
        let names = ask("busybox --list");
        let names = names.lines().filter(|it| *it != "busybox");
        let layer = names.fold(layer, |all, it| {
            all.link(&format!("usr/bin/{it}"), "busybox")
        });
        layer
            .link("bin", "usr/bin")
            .file("etc/release", "made up\n")
    }

    pub fn entry(
        mut self,
        kind: EntryType,
        name: &str,
        mode: u32,
        target: &str,
        bytes: &[u8],
    ) -> Layer {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(42);
        header.set_gid(43);
        header.set_mtime(1_000_000_000);
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        self.0.extend(header.as_bytes().iter().chain(bytes));
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn file(self, name: &str, text: &str) -> Layer {
        self.entry(EntryType::Regular, name, 0o644, "", text.as_bytes())
    }

    pub fn program(self, name: &str, bytes: impl AsRef<[u8]>) -> Layer {
        self.entry(EntryType::Regular, name, 0o755, "", bytes.as_ref())
    }

    pub fn link(self, name: &str, target: &str) -> Layer {
        self.entry(EntryType::Symlink, name, 0o777, target, &[])
    }

    pub fn hard_link(self, name: &str, target: &str) -> Layer {
        self.entry(EntryType::Link, name, 0o644, target, &[])
    }

    pub fn whole(&self) -> Vec<u8> {
        [&self.0[..], &[0; 1024]].concat()
    }
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

pub fn configuration(layers: &[Layer], settings: Value) -> Value {
    let plain = Vec::from_iter(layers.iter().map(|it| digest(&it.whole())));
    let rootfs = json!({"type": "layers", "diff_ids": plain});
    json!({"architecture": ARCHITECTURE, "os": "linux", "config": settings, "rootfs": rootfs})
}

/// Stores a blob, and returns its descriptor.
pub fn blob(layout: &Path, kind: &str, bytes: &[u8]) -> Value {
    let (directory, digest) = (layout.join("blobs/sha256"), digest(bytes));
    fs::create_dir_all(&directory).unwrap();
    fs::write(directory.join(&digest[7..]), bytes).unwrap();
    json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": bytes.len()})
}

/// The first layer is plain, the second has gzip, the third zstd, and so on. Returns a descriptor.
pub fn manifest(layout: &Path, layers: &[Layer], configuration: &Value) -> Value {
    let store = |(index, layer): (usize, &Layer)| match (index % 3, layer.whole()) {
        (0, bytes) => blob(layout, "layer.v1.tar", &bytes),
        (1, bytes) => {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            packed.write_all(&bytes).unwrap();
            blob(layout, "layer.v1.tar+gzip", &packed.finish().unwrap())
        }
        (_, bytes) => blob(
            layout,
            "layer.v1.tar+zstd",
            &zstd::encode_all(&*bytes, 1).unwrap(),
        ),
    };
    let layers = Vec::from_iter(layers.iter().enumerate().map(store));
    let config = blob(
        layout,
        "config.v1+json",
        configuration.to_string().as_bytes(),
    );
    let manifest = json!({"schemaVersion": 2, "config": config, "layers": layers});
    blob(layout, "manifest.v1+json", manifest.to_string().as_bytes())
}

pub fn index(manifests: &[Value]) -> String {
    json!({"schemaVersion": 2, "manifests": manifests}).to_string()
}

pub fn write(layout: &Path, layers: &[Layer], settings: Value) {
    let only = manifest(layout, layers, &configuration(layers, settings));
    fs::write(layout.join("index.json"), index(&[only])).unwrap();
}
