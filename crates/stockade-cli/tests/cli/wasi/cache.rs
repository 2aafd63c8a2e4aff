//! The compiled cache.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::{Guests, RUNTIME};

guest_tests!(as_unprivileged: racing_runs_rebuild_a_truncated_python_once);
guest_tests!(as_root:
    a_module_is_compiled_once_for_each_content_and_runtime,
    a_damaged_module_is_compiled_again,
    no_sandbox_can_write_to_the_cache,
    an_unusable_cache_is_refused,
);

fn entries(guests: &Guests, kind: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("{}/stockade/wasi", guests.cache)).unwrap();
    let entries = entries.map(|entry| entry.unwrap());
    let of_kind = entries.filter(|entry| entry.file_name().to_str().unwrap().starts_with(kind));
    of_kind.map(|entry| entry.path()).collect()
}

fn open(path: PathBuf) -> File {
    File::options().write(true).open(path).unwrap()
}

fn racing_runs_rebuild_a_truncated_python_once(guests: &Guests) {
    let library = entries(guests, "python")[0].join("python314.zip");
    open(library).set_len(4096).unwrap();
    let python = || guests.stockade(&["python", "-c", "import email; print(1)"]);
    let runs = [(); 4].map(|()| python().slow().spawn());
    let runs = runs.map(|run| run.finish().prints("1\n"));
    let built = runs.iter().filter(|run| run.stderr.contains("compiling"));
    assert_eq!(built.count(), 1);
    assert_eq!(entries(guests, "python").len(), 1);
    assert_eq!(entries(guests, "."), Vec::<PathBuf>::new());
    assert_eq!(python().run().prints("1\n").stderr, "");
}

fn a_module_is_compiled_once_for_each_content_and_runtime(guests: &Guests) {
    let exit = |code| guests.wasm(&[], &format!("(call $exit (i32.const {code}))"));
    for (code, compiled) in [(3, 1), (3, 1), (4, 2), (3, 2)] {
        exit(code).run().exits(code);
        assert_eq!(entries(guests, "module").len(), compiled);
    }
    let another = format!("{}/stockade-wasi", guests.outside);
    guests.host(&format!("cp {RUNTIME} {another}"));
    exit(3).env("STOCKADE_WASI", another).run().exits(3);
    assert_eq!(entries(guests, "module").len(), 3);
}

fn a_damaged_module_is_compiled_again(guests: &Guests) {
    let cat = || guests.wasm(&[], "(call $copy (i32.const 0) (i32.const 1))");
    cat().feed("input").prints("input");
    let code = || open(entries(guests, "module")[0].join("module.cwasm"));
    code().set_len(100).unwrap();
    cat().feed("input").prints("input");
    code().write_all_at(b"junk", 0).unwrap();
    cat().feed("input").prints("input");
}

fn no_sandbox_can_write_to_the_cache(guests: &Guests) {
    let cached = entries(guests, "python")[0].join("python314.zip");
    let size = fs::metadata(&cached).unwrap().len();
    let control = guests.write(&format!("{}/another-tool", guests.cache), "");
    let grant = ["--write", &guests.cache];
    for (path, writable) in [
        (control.as_str(), true),
        (cached.to_str().unwrap(), false),
        ("/python/lib/python314.zip", false),
    ] {
        let guest = guests.python(&grant, &format!("open('{path}', 'a').write('x')"));
        assert_eq!(guest.status.success(), writable, "{guest}");
        let program = guests.sh(&grant, &format!("echo x >> {path}"));
        assert_eq!(program.status.success(), writable, "{program}");
    }
    assert_eq!(fs::metadata(&cached).unwrap().len(), size);
}

fn an_unusable_cache_is_refused(guests: &Guests) {
    let python = guests.stockade(&["python", "--json", "-c", "pass"]);
    let ran = python
        .env("XDG_CACHE_HOME", guests.write("../file", ""))
        .run();
    let error = ran.exits(125).refusal("E_SETUP");
    assert!(
        error["recovery"]
            .as_str()
            .unwrap()
            .contains("XDG_CACHE_HOME")
    );
}
