//! The calls themselves, on Windows or under Wine.

#![cfg(windows)]

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};
use std::time::Duration;

use stockade_sys::paths::{from_bytes, plain, slashed};
use stockade_sys::windows::files::{self, Purpose};
use stockade_sys::windows::{Job, Process, ProcessSpec, Sid, access, machine};

const LONG_ENOUGH: Duration = Duration::from_secs(60);

fn scratch(name: &str) -> PathBuf {
    let path = std::path::absolute(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)).unwrap();
    let _ = fs::remove_dir_all(&path);
    fs::create_dir_all(&path).unwrap();
    path
}

/// Starts `cmd`, and gives the pipes of its input and output.
fn cmd(
    job: &Job,
    container: Option<&Sid>,
    directory: &Path,
    options: &str,
) -> io::Result<(Process, io::PipeWriter, io::PipeReader)> {
    let windows = machine::windows_directory()?;
    let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
    let process = ProcessSpec {
        program: &windows.join(r"System32\cmd.exe"),
        command_line: format!("cmd /d {options}").as_ref(),
        environment: format!("SYSTEMROOT={}\0", windows.display()).as_ref(),
        directory,
        streams: [stdin.into(), stdout.try_clone()?.into(), stdout.into()],
        job,
        container,
    }
    .start();
    Ok((process?, input, output))
}

#[test]
fn a_process_that_is_not_in_its_container_never_runs() {
    let (job, directory) = (Job::new().unwrap(), scratch("unconfined"));
    let no_container = Sid::of_caller().unwrap();
    assert!(cmd(&job, Some(&no_container), &directory, "/c echo> refused").is_err());
    let (control, ..) = cmd(&job, None, &directory, "/c echo> control").unwrap();
    assert_eq!(control.wait(LONG_ENOUGH).unwrap(), Some(0));
    assert!(directory.join("control").exists() && !directory.join("refused").exists());
}

#[test]
fn closing_a_job_ends_its_processes() {
    let job = Job::new().unwrap();
    let (process, _input, _output) = cmd(&job, None, &scratch("job"), "/k").unwrap();
    assert_eq!(process.wait(Duration::from_millis(300)).unwrap(), None);
    drop(job);
    assert!(process.wait(LONG_ENOUGH).unwrap().is_some());
}

#[test]
#[allow(unsafe_code)]
fn an_inheritable_handle_that_was_not_named_stays_behind() {
    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

    let (mut reader, writer) = io::pipe().unwrap();
    // SAFETY: the handle is open.
    let marked = unsafe {
        SetHandleInformation(
            writer.as_raw_handle(),
            HANDLE_FLAG_INHERIT,
            HANDLE_FLAG_INHERIT,
        )
    };
    assert_ne!(marked, 0);
    let job = Job::new().unwrap();
    let _running = cmd(&job, None, &scratch("handles"), "/k").unwrap();
    drop(writer);
    let (sender, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(reader.read(&mut [0]).ok()));
    assert_eq!(ended.recv_timeout(LONG_ENOUGH), Ok(Some(0)));
}

#[test]
fn a_name_means_one_entry_of_its_directory() {
    let directory = scratch("names");
    fs::write(directory.join("a long name.txt"), "").unwrap();
    fs::write(directory.join("plain~1"), "").unwrap();
    let parent = files::open((None, &directory), Purpose::Read).unwrap();
    let look = |name: &str| files::open((Some(parent.as_handle()), name.as_ref()), Purpose::Look);
    assert!(look("A long name.txt").is_ok() && look("plain~1").is_ok());
    let short = short_name(&directory.join("a long name.txt"));
    assert!(!short.contains('~') || look(&short).is_err(), "{short}");
    for name in ["..", r"..\names", "plain~1::$DATA"] {
        assert!(look(name).is_err(), "{name}");
    }
}

#[allow(unsafe_code)]
fn short_name(path: &Path) -> String {
    use std::os::windows::ffi::OsStrExt;

    use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

    let long: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut short = [0; 1024];
    // SAFETY: the path ends in NUL, and the buffer has the room that is declared.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), 1024) };
    let short = String::from_utf16_lossy(&short[..length as usize]);
    short.rsplit('\\').next().unwrap().into()
}

#[test]
fn a_directory_that_was_granted_and_made_private_is_still_its_owners() {
    let (directory, user) = (scratch("access"), Sid::of_caller().unwrap());
    access::grant(&directory, &user, true).unwrap();
    access::revoke(&directory, &user).unwrap();
    access::make_private(&directory).unwrap();
    File::create(directory.join("file")).unwrap();
    let missing = access::revoke(&directory.join("missing"), &user).unwrap_err();
    assert_eq!(missing.kind(), io::ErrorKind::NotFound);
}

#[test]
fn names_keep_their_halves_of_pairs_and_paths_lose_their_prefix() {
    let name = OsString::from_wide(&[0x61, 0xd800, 0xe9, 0xdfff]);
    assert_eq!(from_bytes(name.as_encoded_bytes()), name);
    for (given, expected) in [
        (r"\\?\C:\a", r"C:\a"),
        (r"\\?\UNC\host\share\a", r"\\host\share\a"),
        (r"\\?\Volume{1}\a", r"\\?\Volume{1}\a"),
    ] {
        assert_eq!(plain(given.into()).as_os_str(), expected);
    }
    assert_eq!(*slashed(r"a\b".as_ref()), *b"a/b");
}
