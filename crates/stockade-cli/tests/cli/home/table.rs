//! The toolchains that are shown whatever `PATH` holds, and the files that choose among versions.

use super::{Login, install};
use crate::support::{SECRET, World};

/// A file that a tool needs, and a credential that it keeps nearby.
#[rustfmt::skip]
const TOOLS: &[(&str, &str)] = &[
    (".local/share/mise/installs/node/20/bin/node", ".local/share/mise/installs/node/20/etc/npmrc"),
    (".local/share/mise/shims/node", ".config/mise/age.txt"),
    (".asdf/installs/python/3/bin/python", ".asdf/installs/python/3/pip.conf"),
    (".local/share/fnm/aliases/default", ".local/share/fnm/node-versions/v20/installation/etc/npmrc"),
    (".volta/layout.v4", ".volta/log/error.log"),
    (".volta/tools/image/node/20/bin/node", ".volta/tools/image/node/20/etc/npmrc"),
    (".local/share/pnpm/store/v10/file", ".local/share/pnpm/global/5/.npmrc"),
    (".cache/node/corepack/v1/file", ".yarn/credentials"),
    (".bun/install/cache/file", ".bun/install/global/bunfig.toml"),
    (".cache/deno/remote/file", ".cache/deno/location_data/origin/local_storage"),
    (".deno/bin/deno", ".cache/deno/deno_history.txt"),
    (".rbenv/versions/3/bin/ruby", ".rbenv/vars"),
    (".rvm/rubies/3/bin/ruby", ".rvm/user/db"),
    (".gem/ruby/3/gems/file", ".gem/credentials"),
    (".local/share/gem/ruby/3/gems/file", ".local/share/gem/credentials"),
    (".cache/pypoetry/virtualenvs/a/bin/python", ".config/pypoetry/auth.toml"),
    (".virtualenvs/a/bin/python", ".virtualenvs/a/bin/postactivate"),
    (".cache/pre-commit/repo1/file", ".cache/pre-commit/patch1700000000-1"),
    ("sdk/go1.22.0/src/file", "sdk/android/release.keystore"),
    (".goenv/versions/1/bin/go", ".goenv/vars"),
    (".sdkman/candidates/java/21/release", ".sdkman/candidates/maven/3/conf/settings.xml"),
    (".linuxbrew/Cellar/file", ".linuxbrew/etc/homebrew/brew.env"),
    (".cache/ms-playwright/chromium-1/chrome", ".cache/ms-playwright/mcp-chrome/Cookies"),
    (".dotnet/sdk/8/file", ".dotnet/corefx/cryptography/x509stores/my/key.pfx"),
    (".config/composer/vendor/file", ".config/composer/auth.json"),
];

for_each_user!(each_toolchain_is_shown_without_its_credentials);
fn each_toolchain_is_shown_without_its_credentials(world: &World) {
    let (files, credentials): (Vec<&str>, Vec<&str>) = TOOLS.iter().copied().unzip();
    for file in &files {
        world.write(&world.in_home(file), format!("{file}\n"));
    }
    let login = Login::new(world, &[]);
    login.withholds(&credentials);
    login.agrees(
        &format!("cd; cat {}", files.join(" ")),
        &(files.join("\n") + "\n"),
    );
}

for_each_user!(profiles_and_per_shell_links_lead_to_their_programs);
fn profiles_and_per_shell_links_lead_to_their_programs(world: &World) {
    install(
        world,
        ".local/share/fnm/node-versions/v20/installation",
        "node",
        "lib",
    );
    install(
        world,
        &world.in_outside("store/abc-profile"),
        "hello",
        "share",
    );
    world.host(&format!(
        "cd; mkdir -p .local/state/nix/profiles {0}/run
        ln -s ~/.local/share/fnm/node-versions/v20/installation {0}/run/123
        ln -s {0}/store/abc-profile .local/state/nix/profiles/profile-1-link
        ln -s profile-1-link .local/state/nix/profiles/profile
        ln -s ~/.local/state/nix/profiles/profile .nix-profile",
        world.outside
    ));
    let login = Login::new(
        world,
        &[&world.in_outside("run/123/bin"), ".nix-profile/bin"],
    );
    login.agrees(
        "node; ~/.nix-profile/bin/hello",
        "node-works\nhello-works\n",
    );
}

for_each_user!(the_files_and_variables_that_choose_a_version_are_carried);
fn the_files_and_variables_that_choose_a_version_are_carried(world: &World) {
    world.write(&world.in_home("dotfiles/tool-versions"), "nodejs 20\n");
    world.host("cd; ln -s dotfiles/tool-versions .tool-versions");
    let login = Login::new(world, &[]).with("ASDF_NODEJS_VERSION", "18");
    let login = login
        .with("RBENV_VERSION", "3")
        .with("MISE_GITHUB_TOKEN", SECRET);
    let line = "cat ~/.tool-versions; echo $ASDF_NODEJS_VERSION $RBENV_VERSION";
    login.agrees(line, "nodejs 20\n18 3\n");
    for run in login.each(&["--hide", "~/.tool-versions"], "env; cat ~/.tool-versions") {
        run.run()
            .fails()
            .never_shows(SECRET)
            .never_shows("nodejs 20");
    }
}

for_each_user!(a_version_file_loses_its_lines_with_a_password);
fn a_version_file_loses_its_lines_with_a_password(world: &World) {
    let text = format!("nodejs 20\npipx:git+https://me:{SECRET}@host.invalid/t 1\n");
    let file = world.write(&world.in_home(".tool-versions"), text);
    let login = Login::new(world, &[]);
    for run in login.each(&[], "cat ~/.tool-versions") {
        run.run().prints("nodejs 20\n");
    }
    login.cannot_read(&[file]);
}

for_each_user!(a_version_file_above_the_workspace_still_chooses);
fn a_version_file_above_the_workspace_still_chooses(world: &World) {
    world.write(&world.in_home(".node-version"), "18\n");
    world.write(".node-version", "20\n");
    world.decoy("notes");
    let login = Login::new(world, &[]);
    let line = "until cat .node-version || [ $PWD = / ]; do cd ..; done; ! cat notes";
    for run in login.each(&[], line) {
        run.in_dir(world.mkdir("inner")).run().prints("20\n");
    }
}

for_each_user!(mise_gets_its_versions_and_none_of_its_secrets);
fn mise_gets_its_versions_and_none_of_its_secrets(world: &World) {
    world.mkdir(&world.in_home(".local/share/mise/installs"));
    let configuration = format!(
        "\u{feff}env.KEY = '{SECRET}'\r\ntasks.deploy = '{SECRET}'\r\n\
        settings.url_replacements.a = '{SECRET}'\r\n\
        alias.a = 'asdf:https://me:{SECRET}@host.invalid/p'\r\n\
        [tools]\r\n'pipx:git+https://me:{SECRET}@host.invalid/t' = '1'\r\nnode = '20.1'\r\npython = {{ version = '3.9', install_env.A = '{SECRET}' }}"
    );
    world.write(&world.in_home("dotfiles/mise"), configuration);
    let file = world.in_home(".config/mise/config.toml");
    world.host(&format!(
        "mkdir -p ~/.config/mise; ln -s ~/dotfiles/mise {file}"
    ));
    let (login, line) = (
        Login::new(world, &[]),
        "cat ~/.config/mise/config.toml && : mise",
    );
    for run in login.each(&[], line) {
        let ran = run.run().never_shows(SECRET).stderr_has("are left out");
        ran.stdout_has("20.1").stdout_has("3.9");
    }
    for run in login.each(&["--hide", &file], line) {
        run.run().fails().never_shows("20.1");
    }
    for run in login.each(&["--read", &file], line) {
        run.run().stdout_has(SECRET);
    }
}
