//! `stockade image`.

use std::io::Write;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use stockade::{ImageInfo, Images, SandboxError};
use stockade_policy::{SCHEMA, human_size, printable};

use crate::report::{self, say};

#[derive(Debug, clap::Subcommand)]
pub enum Subcommand {
    /// Unpack an OCI layout or a `docker save` archive, once
    #[command(after_help = "To pull one: skopeo copy docker://IMAGE oci:DIR")]
    Import {
        /// A directory or an archive, or - for standard input; SOURCE:TAG picks one of several images
        source: PathBuf,
        /// The name to give it
        name: String,
        /// Print the image as JSON
        #[arg(long)]
        json: bool,
    },
    /// List your images
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove an image that nothing is using
    Remove { name: String },
}

impl Subcommand {
    pub fn wants_json(&self) -> bool {
        matches!(
            self,
            Subcommand::Import { json: true, .. } | Subcommand::List { json: true }
        )
    }
}

pub fn run(subcommand: Subcommand) -> Result<(), SandboxError> {
    let (images, as_json) = (Images::open()?, subcommand.wants_json());
    match subcommand {
        Subcommand::Import { source, name, .. } => match import(&images, source, &name)? {
            image if as_json => report::json(&json!({"schema": SCHEMA, "image": image})),
            image => report::print(|out| {
                let size = human_size(image.bytes);
                writeln!(
                    out,
                    "imported {name}, {size}; run on it with --image {name}"
                )
            }),
        },
        Subcommand::List { .. } => list(&images, as_json),
        Subcommand::Remove { name } => {
            images.remove(&name)?;
            report::print(|out| writeln!(out, "removed image {name}"))
        }
    }
}

fn import(images: &Images, source: PathBuf, name: &str) -> Result<ImageInfo, SandboxError> {
    let source = if source.as_os_str() == "-" {
        "/dev/stdin".into()
    } else {
        source
    };
    let style = ProgressStyle::with_template(
        "stockade: importing {bar} {bytes} of {total_bytes}, {eta} left",
    );
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    style.into_iter().for_each(|it| bar.set_style(it));
    images.import(source, name, |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    })
}

fn list(images: &Images, as_json: bool) -> Result<(), SandboxError> {
    let told = |found: Result<_, SandboxError>| found.inspect_err(|it| say(&it.to_string()));
    let all: Vec<ImageInfo> = images.list().into_iter().flat_map(told).collect();
    if as_json {
        return report::json(&json!({"schema": SCHEMA, "images": all}));
    }
    if all.is_empty() {
        say("there is no image; add one with `stockade image import SOURCE NAME`");
    }
    let width = all.iter().map(|it| it.name.len()).max().unwrap_or(0);
    report::print(|out| {
        all.iter().try_for_each(|it| {
            let (id, size) = (it.id.trim_start_matches("sha256:"), human_size(it.bytes));
            let line = format!("{:width$}  {id:.12}  {size}", it.name);
            writeln!(out, "{}", printable(&line))
        })
    })
}
