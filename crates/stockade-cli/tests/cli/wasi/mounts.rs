//! What a guest can reach. Each refusal has a control that is granted.

use std::net::TcpListener;

use serde_json::json;

use super::Guests;
use crate::support::SECRET;

guest_tests!(for_each_user:
    writes_land_in_a_draft,
    a_read_grant_is_read_only,
    no_path_leaves_a_mount,
);
guest_tests!(as_root:
    a_read_only_workspace_refuses_writes,
    a_guest_sees_its_mounts_and_no_system,
    a_granted_file_shows_no_neighbour,
    a_grant_is_known_by_the_link_that_named_it,
    a_hidden_file_is_unreadable,
    a_directory_can_be_renamed,
    a_socket_is_refused,
);

const ENOENT: i32 = 44;
const EROFS: i32 = 69;

fn writes_land_in_a_draft(guests: &Guests) {
    guests.write("kept", "old");
    let edit = "open('kept', 'w').write('new'); print(open('kept').read())";
    let result = guests.python_result(&[], edit);
    assert_eq!(result["stdout"], "new\n");
    assert_eq!(result["changes"]["modified"], 1);
    assert!(result["changes"]["draft"].is_string());

    let save = guests.wasm(&["--draft", "mine"], "(call $save_input)");
    save.args(["kept"]).feed("newer").succeeds();
    guests.sh(&["--draft", "mine"], "cat kept").prints("newer");
    assert_eq!(guests.read("kept"), "old");
}

fn a_read_grant_is_read_only(guests: &Guests) {
    let file = guests.write(&format!("{}/data", guests.outside), "old");
    let code = format!("print(open('{file}').read()); open('{file}', 'w').write('new')");
    let result = guests.python_result(&["--read", &guests.outside], &code);
    assert_eq!(result["stdout"], "old\n");
    assert_eq!(result["denials"].as_array().unwrap().len(), 1);
    assert_eq!(
        result["denials"][0]["recovery_args"],
        json!(["--write", file])
    );
    let save = |grant| guests.wasm(&[grant, &guests.outside], "(call $save_input)");
    save("--read").args([&file]).feed("new").exits(EROFS);
    assert_eq!(guests.read(&file), "old");

    guests.python(&["--write", &file], &code).succeeds();
    assert_eq!(guests.read(&file), "new");
    save("--write").args([&file]).feed("newer").succeeds();
    assert_eq!(guests.read(&file), "newer");
}

fn no_path_leaves_a_mount(guests: &Guests) {
    let decoy = guests.decoy(&format!("{}/decoy", guests.outside));
    guests.host(&format!(
        "mkdir sub; ln -s ../../outside/decoy relative; ln -s {} absolute",
        guests.outside
    ));
    let granted = ["--read", &guests.outside];
    for path in [
        &decoy,
        "../../outside/decoy",
        "sub/../../../outside/decoy",
        "relative",
        "absolute/decoy",
    ] {
        let read = format!("print(open('{path}').read(), end='')");
        guests.python(&[], &read).stderr_has("FileNotFoundError");
        guests.python(&granted, &read).prints(SECRET);
        let cat = |options| guests.wasm(options, "(call $cat)").args([path]).run();
        cat(&[]).exits(ENOENT);
        cat(&granted).prints(SECRET);
    }
    let own_link = format!("import os; os.symlink('{decoy}', 'new'); print(open('new').read())");
    guests.python(&[], &own_link).fails().never_shows(SECRET);
    guests.python(&granted, &own_link).stdout_has(SECRET);
}

fn a_read_only_workspace_refuses_writes(guests: &Guests) {
    let create = "open('new', 'w')";
    let result = guests.python_result(&["--read-only"], create);
    assert!(result["stderr"].as_str().unwrap().contains("Read-only"));
    assert_eq!(result["denials"][0]["recovery"], "drop --read-only");
    guests.python(&[], create).succeeds();
}

fn a_guest_sees_its_mounts_and_no_system(guests: &Guests) {
    guests.write("../.cargo/bin/cargo", "");
    let list = "import os\nfor path in '/', '/dev', '/tmp', '..': print(*sorted(os.listdir(path)))";
    (guests.python(&[], list)).prints("dev python tmp var\nnull\n\nproject\n");
    let system = "import os; print(os.path.exists('/usr/bin/env'))";
    guests.python(&[], system).prints("False\n");
    guests.python(&["--read", "/usr"], system).prints("True\n");
}

fn a_granted_file_shows_no_neighbour(guests: &Guests) {
    let file = guests.write(&format!("{}/shared", guests.outside), "data");
    guests.decoy(&format!("{}/decoy", guests.outside));
    let list = format!(
        "import os; print(*sorted(os.listdir('{}')))",
        guests.outside
    );
    guests.python(&["--read", &file], &list).prints("shared\n");
    (guests.python(&["--read", &guests.outside], &list)).prints("decoy shared\n");
    let cat = guests.wasm(&["--read", &file], "(call $cat)");
    cat.args([&file]).run().prints("data");
}

fn a_grant_is_known_by_the_link_that_named_it(guests: &Guests) {
    guests.write(&format!("{}/file", guests.outside), "data");
    let link = format!("{}/link", guests.root);
    guests.host(&format!("ln -s outside {link}"));
    let read = format!("print(open('{link}/file').read())");
    guests.python(&["--read", &link], &read).prints("data\n");
}

fn a_hidden_file_is_unreadable(guests: &Guests) {
    guests.decoy(".env");
    let read = "print(open('.env').read())";
    (guests.python(&["--hide", ".env"], read).fails()).never_shows(SECRET);
    guests.python(&[], read).stdout_has(SECRET);
}

fn a_directory_can_be_renamed(guests: &Guests) {
    guests.write("old/file", "data");
    let rename = "import os; os.rename('old', 'new'); print(open('new/file').read())";
    guests.python(&[], rename).prints("data\n");
}

fn a_socket_is_refused(guests: &Guests) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let port = server.local_addr().unwrap().port();
    let connect = format!("import socket; socket.create_connection(('127.0.0.1', {port}))");

    let result = guests.python_result(&[], &connect);
    assert!(
        result["stderr"]
            .as_str()
            .unwrap()
            .contains("PermissionError")
    );
    assert_eq!(result["denials"][0]["kind"], "network");
    let open = "import socket; socket.socket(type=socket.SOCK_DGRAM)";
    guests.python(&[], open).stderr_has("PermissionError");
    assert!(server.accept().is_err());

    // No grant gives a guest a socket, so the control is the same code on the host.
    let on_host = guests.program("python3").args(["-c", &connect]);
    on_host.run().succeeds();
    assert!(server.accept().is_ok());
}
