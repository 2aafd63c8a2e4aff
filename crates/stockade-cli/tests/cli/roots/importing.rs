//! `stockade image`.

use std::path::Path;

use serde_json::{Value, json};
use tar::EntryType;

use super::layout::{self, Layer, configuration, digest};
use super::{import, layout_of, store};
use crate::support::{SECRET, World, eventually};

/// Each entry of an image's root, with its kind, mode and number of names.
fn listing(world: &World, name: &str) -> String {
    let find = "find . -mindepth 1 ! -type d -printf '%P %y %m %n\\n' -o -printf '%P %m\\n'";
    world
        .host(&format!("cd {}/{name}/root; {find} | sort", store(world)))
        .stdout
}

#[track_caller]
fn refused(world: &World, source: &str, cause: &str) {
    let ran = import(world, source, "bad");
    ran.refusal("E_INVALID_ARGS");
    ran.stdout_has(cause);
    world.host(&format!("ls -A {}", store(world))).prints("");
}

fn small() -> Layer {
    Layer::default().file("a", "1")
}

for_each_user!(layers_lie_over_each_other);
fn layers_lie_over_each_other(world: &World) {
    let first = (small()
        .file("gone/x", "")
        .file("opaque/old", "")
        .file("opaque/d/old", ""))
    .file("was-a-directory/x", "")
    .file("usr/lib/kept", "")
    .link("lib", "/usr/lib")
    .entry(EntryType::Directory, "closed/", 0o000, "", &[])
    .entry(EntryType::Regular, "closed/set-id", 0o6111, "", b"x")
    .entry(EntryType::Char, "null", 0o666, "", &[]);
    let second = (Layer::default()
        .file("opaque/d/new", "")
        .file("opaque/.wh..wh..opq", ""))
    .file(".wh.gone", "")
    .file("./was-a-directory", "")
    .file("lib/through", "")
    .hard_link("b", "./a");
    let third = Layer::default()
        .file("/own", "")
        .file(".wh.own", "")
        .file("a", "2");
    let source = layout_of(
        world,
        &[first, second, third.hard_link("c", "a")],
        json!({}),
    );
    import(world, &source, "one").succeeds();
    let wanted = "a f 644 2|b f 644 1|c f 644 2|closed 700|closed/set-id f 511 1|lib l 777 1|\
        opaque 755|opaque/d 755|opaque/d/new f 644 1|own f 644 1|usr 755|usr/lib 755|\
        usr/lib/kept f 644 1|usr/lib/through f 644 1|was-a-directory f 644 1|";
    assert_eq!(listing(world, "one").replace('\n', "|"), wanted);
    let look = format!("cd {}/one/root; cat a b; stat -c %Y a", store(world));
    world.host(&look).prints("211000000000\n");
}

for_each_user!(every_form_of_a_source_gives_the_same_image);
fn every_form_of_a_source_gives_the_same_image(world: &World) {
    let layers = [small(), small()];
    let (source, config) = (
        layout_of(world, &layers, json!({})),
        configuration(&layers, json!({})).to_string(),
    );
    let name = format!("{}.json", &digest(config.as_bytes())[7..]);
    let saved =
        json!([{"Config": name, "RepoTags": ["a/b:c"], "Layers": ["1/layer.tar", "2/layer.tar"]}]);
    let saved = (Layer::default()
        .file(&name, &config)
        .file("manifest.json", &saved.to_string()))
    .program("1/layer.tar", small().whole())
    .link("2/layer.tar", "../1/layer.tar");
    world.write("saved.tar", saved.whole());
    world
        .host(&format!("tar cf oci.tar -C {source} .; gzip -k saved.tar"))
        .succeeds();
    for (number, form) in [
        &*source,
        "oci.tar",
        "saved.tar",
        "saved.tar.gz",
        "saved.tar:a/b:c",
    ]
    .iter()
    .enumerate()
    {
        let image = import(world, form, &format!("some/name:{number}"))
            .succeeds()
            .json();
        assert_eq!(image["image"]["id"], digest(config.as_bytes()));
    }
    world
        .stockade(&["image", "import", "-", "piped"])
        .feed(saved.whole())
        .succeeds();
    assert_eq!(listing(world, "piped"), "a f 644 1\n");
    let listed = world.stockade(&["image", "list", "--json"]).run().json();
    assert_eq!(listed["images"].as_array().unwrap().len(), 6);
    world
        .stockade(&["image", "list"])
        .run()
        .stdout_has("some/name:4");
}

for_each_user!(one_of_several_is_picked_by_tag_and_by_processor);
fn one_of_several_is_picked_by_tag_and_by_processor(world: &World) {
    let top = Path::new(&world.outside);
    let image = |name: &str, processor: &str| {
        let layers = [Layer::default().file(name, "")];
        let mut config = configuration(&layers, json!({}));
        config["architecture"] = processor.into();
        layout::manifest(top, &layers, &config)
    };
    let with = |mut descriptor: Value, field: &str, value: Value| {
        descriptor[field] = value;
        descriptor
    };
    let tagged = |it, tag| {
        with(
            it,
            "annotations",
            json!({"org.opencontainers.image.ref.name": tag}),
        )
    };
    let each = ["s390x", layout::ARCHITECTURE].map(|it| {
        with(
            image(it, it),
            "platform",
            json!({"os": "linux", "architecture": it}),
        )
    });
    let both = layout::blob(top, "index.v1+json", layout::index(&each).as_bytes());
    let all = [tagged(both, "both"), tagged(image("x", "s390x"), "foreign")];
    world.write(&world.in_outside("index.json"), layout::index(&all));
    refused(world, &world.outside, "SOURCE:TAG picks one: both, foreign");
    refused(world, &format!("{}:foreign", world.outside), "on s390x");
    refused(world, &format!("{}:other", world.outside), "no image other");
    import(world, &format!("{}:both", world.outside), "ours").succeeds();
    assert!(listing(world, "ours").starts_with(layout::ARCHITECTURE));
}

for_each_user!(nothing_in_an_archive_reaches_the_host);
fn nothing_in_an_archive_reaches_the_host(world: &World) {
    let decoy = world.decoy(&world.in_home("decoy"));
    let climb = "../../../../../../home";
    for layer in [
        small().file(&format!("{climb}/decoy"), "changed"),
        small().link("up", climb).file("up/decoy", "changed"),
        small().link("up", climb).file("up/.wh.decoy", ""),
        small().hard_link("b", &format!("{climb}/decoy")),
        small().file(".wh...", ""),
    ] {
        refused(
            world,
            &layout_of(world, &[layer], json!({})),
            "leads out of the image",
        );
    }
    let absolute = small().link("home", &world.home);
    refused(
        world,
        &layout_of(
            world,
            &[absolute.clone().hard_link("b", "home/decoy")],
            json!({}),
        ),
        "No such file",
    );
    let layer = absolute
        .file("home/decoy", "changed")
        .link("c", &decoy)
        .file("c", "changed");
    import(world, &layout_of(world, &[layer], json!({})), "kept").succeeds();
    assert_eq!(
        world.read(&format!("{}/kept/root{decoy}", store(world))),
        "changed"
    );
    assert!(world.read(&decoy).contains(SECRET));
}

for_each_user!(a_digest_names_no_file_outside_the_source);
fn a_digest_names_no_file_outside_the_source(world: &World) {
    let (top, layers) = (Path::new(&world.outside), [small()]);
    let mut descriptor = layout::manifest(top, &layers, &configuration(&layers, json!({})));
    let right = descriptor["digest"].as_str().unwrap().to_owned();
    let copy = world.in_home("manifest");
    world.write(
        &copy,
        world.read(&world.in_outside(&format!("blobs/sha256/{}", &right[7..]))),
    );
    let mut list = |digest: &str| {
        descriptor["digest"] = digest.into();
        world.write(
            &world.in_outside("index.json"),
            layout::index(&[descriptor.clone()]),
        );
    };
    for (digest, why) in [
        (&*copy, "No such file"),
        ("sha256:../../../home/manifest", "leads out of the image"),
        (&right.replace(':', "/"), "does not have the digest"),
    ] {
        list(digest);
        refused(world, &world.outside, why);
    }
    list(&right);
    import(world, &world.outside, "right").succeeds();
}

for_each_user!(a_damaged_or_oversized_source_is_refused);
fn a_damaged_or_oversized_source_is_refused(world: &World) {
    refused(
        world,
        &world.outside,
        "neither index.json nor manifest.json",
    );
    let layers = [small().file("b", "original"), small(), small()];
    for position in 0..5 {
        let source = layout_of(world, &layers, json!({}));
        let blob = world.host(&format!("ls {source}/blobs/sha256/*")).stdout;
        world.host(&format!("echo >> {}", blob.lines().nth(position).unwrap()));
        refused(world, &source, "blobs/sha256/");
    }
    let swapped = layout::manifest(
        world.outside.as_ref(),
        &layers[..1],
        &configuration(&layers[1..2], json!({})),
    );
    world.write(&world.in_outside("index.json"), layout::index(&[swapped]));
    refused(world, &world.outside, "does not have the digest");

    let claiming = |kind, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path("large").unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        layout_of(
            world,
            &[Layer(
                [&header.as_bytes()[..], &vec![b'a'; 2 << 20]].concat(),
            )],
            json!({}),
        )
    };
    refused(
        world,
        &claiming(EntryType::Regular, 65 << 30),
        "limit of 64 GiB",
    );
    refused(
        world,
        &claiming(EntryType::GNULongName, 1 << 30),
        "limit of 1 MiB",
    );
    refused(world, &claiming(EntryType::Regular, 3 << 20), "end of file");
    refused(world, &world.write("text", "no archive\n"), "");
    refused(world, "missing", "No such file");
    refused(
        world,
        &world.write("cut", &small().whole()[..512]),
        "cut short",
    );
    let deep = json!({"WorkingDir": "/a".repeat(100_000)});
    refused(world, &layout_of(world, &[small()], deep), "1,024 bytes");
    import(world, &world.outside, "../up").refusal("E_INVALID_ARGS");
}

for_each_user!(the_store_survives_races_and_kills);
fn the_store_survives_races_and_kills(world: &World) {
    let mut cut = world.stockade(&["image", "import", "-", "a"]).spawn();
    cut.send("the start of an archive");
    let stored = || world.host(&format!("ls -A {}", store(world))).stdout;
    eventually("the import has begun", || {
        !world
            .host(&format!("find {} -name archive", world.state))
            .stdout
            .is_empty()
    });
    let many = (0..300).fold(small(), |all, it| all.file(&format!("d/{it}"), ""));
    let source = layout_of(world, &[many], json!({}));
    let racing = [0; 4].map(|_| world.stockade(&["image", "import", &source, "a"]).spawn());
    racing
        .into_iter()
        .for_each(|it| drop(it.finish().succeeds()));
    assert_eq!(
        (
            stored().lines().count(),
            listing(world, "a").lines().count()
        ),
        (2, 302)
    );
    cut.signal(rustix::process::Signal::KILL);
    cut.wait();
    import(world, &layout_of(world, &[small()], json!({})), "a").refusal("E_CONFLICT");
    assert_eq!(stored(), "a\n");

    world.host(&format!(
        "sed -i 's/\"version\":1/\"version\":2/' {}/a/image.json",
        store(world)
    ));
    world
        .sh(&["--image=a"], "true")
        .exits(125)
        .stderr_has("newer Stockade");
    world.stockade(&["image", "remove", "a"]).run().succeeds();
    assert_eq!(stored(), "");
    world
        .sh(&["--image=a", "--json"], "true")
        .refusal("E_INVALID_ARGS");
}
