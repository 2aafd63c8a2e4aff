//! Git's settings hold inside as on the host, less the credentials.

use super::{BACKENDS, EVERYTHING, agrees, configure_git, in_home};
use crate::support::{SECRET, World, result};

for_each_user!(settings_hold_however_they_are_written);
fn settings_hold_however_they_are_written(world: &World) {
    in_home(
        world,
        ".config/git/config",
        "\u{feff}[init]\r\ndefaultBranch = weak\r\n[own]\r\nlist = a",
    );
    configure_git(
        world,
        "[init] defaultBranch = trunk ; a comment\n[core]\nautocrlf = input\n[own]\nlist = b\nbare\n\
         [alias]\nboth = \"!echo one; \\\necho two\"\n[filter \"up\"]\nclean = tr a-z A-Z\nrequired",
    );
    world.write(".gitattributes", "*.txt filter=up");
    world.write("a.txt", "text\r\n");
    let line = "git init -q; git add a.txt; git branch --show-current; git show :a.txt; git both
        git config --get-all own.list; git config --bool own.bare";
    agrees(world, &[], line, "trunk\nTEXT\none\ntwo\na\nb\ntrue\n");
    let listing = "git config --list --show-scope | grep ^global";
    agrees(world, &[], listing, &world.host(listing).stdout);
}

for_each_user!(variables_choose_and_outrank_the_files);
fn variables_choose_and_outrank_the_files(world: &World) {
    world.git_init();
    world.host("git config own.a local; git config --global own.b usual");
    let file = |name, text: &str| world.write(&world.in_outside(name), text);
    let get = "for key in a b c d; do git config own.$key || echo none; done";
    file("git/config", "[own]\nc = moved");
    let moved = [("XDG_CONFIG_HOME", &*world.outside)];
    agrees(world, &moved, get, "local\nusual\nmoved\nnone\n");

    let global = file("global", "[own]\nd = global");
    let system = file("system", "[own]\nc = system\nd = system");
    let named = [
        ("GIT_CONFIG_GLOBAL", &*global),
        ("GIT_CONFIG_SYSTEM", &system),
    ];
    agrees(world, &named, get, "local\nnone\nsystem\nglobal\n");
    file(
        "global",
        "[include]\npath = ~/.gitconfig\n[own]\nd = global",
    );
    agrees(world, &named[..1], get, "local\nusual\nnone\nglobal\n");
    agrees(
        world,
        &[("GIT_CONFIG_GLOBAL", "/dev/null")],
        get,
        "local\nnone\nnone\nnone\n",
    );

    let counted = [
        ("GIT_CONFIG_COUNT", "2"),
        ("GIT_CONFIG_KEY_0", "http.extraHeader"),
        ("GIT_CONFIG_VALUE_0", SECRET),
        ("GIT_CONFIG_KEY_1", "own.a"),
        ("GIT_CONFIG_VALUE_1", "counted"),
        ("GIT_CONFIG_PARAMETERS", r"'own.c'='it'\''s' 'own.d=old'"),
    ];
    agrees(world, &counted, get, "counted\nusual\nit's\nold\n");
    let env = counted
        .iter()
        .fold(world.shell(&[], "env"), |it, (name, value)| {
            it.env(name, value)
        });
    env.run().stdout_has("counted").never_shows(SECRET);
}

for_each_user!(includes_are_followed_wherever_they_lead);
fn includes_are_followed_wherever_they_lead(world: &World) {
    let far = world.write(
        &world.in_outside("far"),
        "[own]\nlist = far\n[include]\npath = near",
    );
    world.write(&world.in_outside("near"), "[own]\nlist = near");
    in_home(
        world,
        "dotfiles/git/local",
        "[own]\nlist = linked\n[include]\npath = ../../beside",
    );
    in_home(world, "beside", "[own]\nlist = beside");
    let absolute = in_home(world, "absolute", "[own]\nlist = absolute");
    configure_git(
        world,
        &format!(
            "[include]\npath = {far}\npath = .git.d/local\npath = {absolute}\npath = ~/absent\n\
             path = {}/absent\n[own]\nlist = last",
            world.outside
        ),
    );
    world
        .host("cd; ln -s dotfiles/git .git.d; mv .gitconfig dotfiles; ln -s dotfiles/.gitconfig .");
    let expected = "far\nnear\nlinked\nbeside\nabsolute\nlast\n";
    agrees(world, &[], "git config --get-all own.list", expected);
}

for_each_user!(conditions_hold_for_repositories_old_and_new);
fn conditions_hold_for_repositories_old_and_new(world: &World) {
    let conditions = [
        "gitdir:~/project/".into(),
        "gitdir:~/other/".into(),
        format!("gitdir:{}/.git", world.workspace),
        "gitdir/i:~/PRO*/".into(),
        "gitdir:./project/inner/".into(),
        "gitdir:home/project/".into(),
        "onbranch:topic/".into(),
        "hasconfig:remote.*.url:https://a.test/**".to_owned(),
    ];
    for (number, condition) in conditions.iter().enumerate() {
        in_home(
            world,
            &format!(".if/{number}"),
            format!("[own]\nlist = {number}"),
        );
        configure_git(
            world,
            &format!("[includeIf \"{condition}\"]\npath = .if/{number}"),
        );
    }
    let line = "list() { echo $(git config --get-all own.list); }
        list; git init -q -b main; list
        git init -q -b topic/a inner; cd inner; git remote add origin https://a.test/x; list
        git init -q -b main ~/other; cd ~/other; list";
    agrees(world, &[], line, "\n0 2 3 5\n0 3 4 5 6 7\n1\n");
}

for_each_user!(a_condition_holds_in_a_linked_work_tree_and_through_a_link);
fn a_condition_holds_in_a_linked_work_tree_and_through_a_link(world: &World) {
    world.git_init();
    world.host("git worktree add -q ../linked; ln -s project ../alias");
    for (name, directory) in [("project", "linked"), ("alias", "alias")] {
        in_home(world, &format!(".{name}"), format!("[own]\n{name} = holds"));
        configure_git(
            world,
            &format!("[includeIf \"gitdir:~/{name}/\"]\npath = .{name}"),
        );
        let (line, directory) = (format!("git config own.{name}"), world.in_home(directory));
        let shells = BACKENDS.map(|backend| world.shell(&backend, &line));
        for shell in shells
            .into_iter()
            .chain([world.program("sh").args(["-c", &line])])
        {
            shell
                .in_dir(&directory)
                .env("PWD", &directory)
                .run()
                .prints("holds\n");
        }
    }
}

for_each_user!(no_credential_is_carried);
fn no_credential_is_carried(world: &World) {
    let secrets = "# KEY\n[credential]\nhelper = !echo KEY\n[credential \"https://a.test\"]\nusername = KEY\n\
        [core]\naskPass = /KEY\nsshCommand = ssh -i KEY\n[http \"https://a.test\"]\nextraHeader = X: KEY\n\
        cookieFile = /KEY\nsslKey = /KEY\nsslCert = /KEY\nproxy = me:KEY@a.test\n\
        [url \"https://me:KEY@mirror.test/\"]\ninsteadOf = https://a.test/\n\
        [url \"https://b.test/\"]\ninsteadOf = https://KEY@c.test/\n[remote \"own\"]\nurl = https://KEY@a.test/x\n\
        [sendemail]\nsmtpPass = KEY\n[imap]\npass = KEY\n[github]\ntoken = KEY\nuser = carried\n\
        [gitlab \"a.test\"]\napi-key = KEY\n[tokens]\nown = KEY\n[lfs]\nurl = https://a.test/?access_token=KEY\n\
        [alias]\nissues = !curl -H 'Authorization: token KEY' a.test\npr = !GH_TOKEN=KEY gh pr list\n\
        [includeIf \"hasconfig:remote.*.url:https://me:KEY@a.test/**\"]\npath = ~/included"
        .replace("KEY", SECRET);
    in_home(
        world,
        "included",
        secrets.rsplit_once("[includeIf").unwrap().0,
    );
    configure_git(world, &(secrets + "\n[include]\npath = included"));
    let line =
        format!("git ls-remote --get-url https://a.test/x; git config github.user; {EVERYTHING}");
    for backend in BACKENDS {
        let ran = world.sh(&backend, &line).never_shows(SECRET);
        ran.stdout_has("https://mirror.test/x\ncarried\n");
    }
    world
        .stockade(&["explain"])
        .run()
        .stdout_has("alias.pr")
        .never_shows(SECRET);
    world.sh(&["--read", &world.home], &line).stdout_has(SECRET);
}

as_unprivileged!(a_setting_that_is_left_out_is_told_to_the_run_that_meets_it);
fn a_setting_that_is_left_out_is_told_to_the_run_that_meets_it(world: &World) {
    let notes = |line| {
        let result = world.result(&[], line);
        result
            .get("notes")
            .map(|notes| result::strings(notes).concat())
            .unwrap_or_default()
    };
    configure_git(
        world,
        &format!("[credential]\nhelper = store\n[alias]\nship = !up --token {SECRET}"),
    );
    assert_eq!(notes("git --version"), "");
    assert!(notes("git ship").contains("alias.ship"));
    configure_git(
        world,
        &format!("[filter \"own\"]\nclean = seal --password={SECRET}"),
    );
    assert!(notes("git --version").contains("filter.*.clean"));
    assert_eq!(notes("true"), "");
    configure_git(world, "[unclosed");
    assert!(notes("git --version").contains("malformed"));
}
