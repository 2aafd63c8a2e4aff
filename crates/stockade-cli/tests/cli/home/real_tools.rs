//! Real package managers in a scratch home: each works with no flags, and its token stays unread.

use std::path::Path;

use super::Login;
use crate::support::{SECRET, World, installed, skip};

/// The directory in which `scripts/prepare-toolchains` has put `name`.
#[track_caller]
pub fn fetched(name: &str) -> Option<String> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("toolchains")
        .join(name);
    if !path.exists() {
        skip(&format!("{name} is missing; scripts/test fetches it"));
    }
    path.exists().then(|| path.display().to_string())
}

/// Installs a Python program as pipx does: in a venv, with a link in `~/.local/bin`.
#[track_caller]
fn install_python_program(world: &World, name: &str, venv: &str) -> Option<()> {
    let packages = fetched(name)?;
    world.host(&format!(
        "/usr/bin/python3 -m venv --without-pip ~/{venv}; mkdir -p ~/.local/bin; cd ~/{venv}
        cp -r --preserve=timestamps {packages}/. lib/python*/site-packages
        sed \"1c#!$PWD/bin/python\" {packages}/bin/{name} > bin/{name}
        chmod +x bin/{name}; ln -s $PWD/bin/{name} ~/.local/bin"
    ));
    Some(())
}

for_each_user!(poetry_installs_runs_and_builds);
fn poetry_installs_runs_and_builds(world: &World) {
    let Some(()) = install_python_program(world, "poetry", ".local/share/pypoetry/venv") else {
        return;
    };
    let manifest = |name: &str, dependencies: &str| {
        format!(
            "[tool.poetry]\nname = '{name}'\nversion = '1'\n\
            [tool.poetry.dependencies]\npython = '^3.9'\n{dependencies}\n\
            [build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'"
        )
    };
    world.write("vendor/pyproject.toml", manifest("answer", ""));
    world.write("vendor/answer.py", "value = 42\n");
    let dependency = "answer.path = 'vendor/dist/answer-1-py3-none-any.whl'";
    world.write("pyproject.toml", manifest("demo", dependency));
    world.write("demo.py", "import answer; print(answer.value)\n");
    let login = Login::new(world, &[".local/bin"]);
    login.host("poetry -C vendor build -f wheel; poetry install --no-root");
    let token = format!("[pypi-token]\npypi = '{SECRET}'\n");
    let token = world.write(&world.in_home(".config/pypoetry/auth.toml"), token);

    let [mounted, _] = login.each(
        &[],
        "poetry run python demo.py && poetry build -q && ls dist",
    );
    let built = "42\ndemo-1-py3-none-any.whl\ndemo-1.tar.gz\n";
    mounted.run().prints(built).never_shows("discarded");
    // Poetry names a venv after the project's path, which is another in a copied tree.
    let [_, copied] = login.each(
        &[],
        "poetry install -q --no-root && poetry run python demo.py",
    );
    copied.run().prints("42\n");
    login.cannot_read(&[token]);
}

for_each_user!(pre_commit_runs_a_hook_from_its_store);
fn pre_commit_runs_a_hook_from_its_store(world: &World) {
    let venv = ".local/share/pipx/venvs/pre-commit";
    let Some(()) = install_python_program(world, "pre-commit", venv) else {
        return;
    };
    let hook = "- {id: check, name: check, entry: check.sh, language: script}\n";
    world.write(&world.in_outside(".pre-commit-hooks.yaml"), hook);
    world.write_script(&world.in_outside("check.sh"), r#"! grep forbidden "$@""#);
    let source = &world.outside;
    world.host(&format!(
        "cd {source}; git init -q; git add -A; git commit -qm hook; git tag v1"
    ));
    let configuration = format!("repos: [{{repo: {source}, rev: v1, hooks: [id: check]}}]\n");
    world.write(".pre-commit-config.yaml", configuration);
    world.git_init();
    let login = Login::new(world, &[".local/bin"]);
    login.host("pre-commit install --install-hooks");

    let line = "echo forbidden > file; git add file; git commit -qm refused
        echo fine > file; git commit -qam accepted; git log --format=%s";
    for run in login.each(&[], line) {
        let ran = run.run().prints("accepted\nfirst\n");
        ran.stderr_has("Failed")
            .stderr_has("Passed")
            .never_shows("discarded");
    }
    login.withholds(&[".cache/pre-commit/patch1-1", &format!("{venv}/pip.conf")]);
}

for_each_user!(pnpm_installs_from_its_store);
fn pnpm_installs_from_its_store(world: &World) {
    let Some(fetched) = fetched("").filter(|_| installed(&["node"])) else {
        return;
    };
    world.host(&format!(
        "mkdir -p ~/.local/share/pnpm; cp -r {fetched}/store ~/.local/share/pnpm
        cp -r {fetched}/pnpm ~/npm-prefix; cp {fetched}/project/* ."
    ));
    let login = Login::new(world, &["npm-prefix/bin"]);
    let line = r#"pnpm install --offline --frozen-lockfile >&2 &&
        pnpm exec node -p 'require("is-number")(42)' && ls -A"#;
    let line = &format!("export npm_config_update_notifier=false; {line}");
    let expected = "true\nnode_modules\npackage.json\npnpm-lock.yaml\n";
    login.agrees(line, expected);
    // The host's own `node_modules` names the store, which has another path in a copied tree.
    let [mounted, _] = login.each(&[], line);
    mounted.run().prints(expected).never_shows("discarded");
    let [_, copied] = login.each(&[], &format!("export CI=true; {line}"));
    copied.run().prints(expected);
    let below = format!("mkdir web; cp *.* web; cd web; {line}; test ! -e ../.pnpm-store");
    login.agrees(&below, expected);

    // Where it can download, it must be able to add to the store.
    world.write(
        "local/package.json",
        r#"{"name": "local", "version": "1.0.0"}"#,
    );
    world
        .host("tar czf local.tgz local; rm -r node_modules pnpm-lock.yaml; echo {} > package.json");
    let options = ["--host-port", "9", "--waive", "network"];
    for run in login.each(
        &options,
        "pnpm add --offline ./local.tgz && ls node_modules/local/",
    ) {
        run.run().succeeds().stdout_has("package.json");
    }
    let token = format!("//registry.invalid/:_authToken={SECRET}\n");
    let files = [".config/pnpm/rc", "npm-prefix/etc/npmrc"];
    login.cannot_read(&files.map(|file| world.write(&world.in_home(file), &token)));
}

for_each_user!(go_builds_with_a_cached_module);
fn go_builds_with_a_cached_module(world: &World) {
    if !installed(&["go"]) {
        return;
    }
    world.host(
        "root=$(go env GOROOT); mkdir -p ~/sdk/go/bin; cp $root/bin/go ~/sdk/go/bin
        for part in $root/*; do [ $part = $root/bin ] || ln -s $part ~/sdk/go; done",
    );
    let module = "module example.invalid/answer\n";
    let source = world.in_outside("example.invalid/answer");
    world.write(&format!("{source}/@v/v1.0.0.mod"), module);
    world.write(&format!("{source}@v1.0.0/go.mod"), module);
    world.write(
        &format!("{source}@v1.0.0/a.go"),
        "package answer\nconst Value = 42\n",
    );
    world.write(
        "go.mod",
        "module demo\ngo 1.16\nrequire example.invalid/answer v1.0.0\n",
    );
    let main =
        "package main\nimport \"example.invalid/answer\"\nfunc main() { println(answer.Value) }";
    world.write("main.go", main);
    let login = Login::new(world, &["sdk/go/bin"]);
    login.host(&format!(
        "(cd {0}; python3 -c \"import zipfile, glob
with zipfile.ZipFile('{source}/@v/v1.0.0.zip', 'w') as it:
    for name in glob.glob('*/*@v1.0.0/*'): it.write(name)\")
        GOPROXY=file://{0} GOSUMDB=off go mod tidy",
        world.outside
    ));

    let line = "go env GOROOT && go build && ./demo 2>&1";
    login.agrees(line, &world.in_home("sdk/go\n42\n"));
    let proxy = format!("GOPROXY=https://me:{SECRET}@proxy.invalid\n");
    let settings = world.write(&world.in_home(".config/go/env"), proxy);
    login.cannot_read(&[settings, world.decoy(&world.in_home(".netrc"))]);
}

for_each_user!(gems_run_and_install_under_the_ruby_that_rbenv_chooses);
fn gems_run_and_install_under_the_ruby_that_rbenv_chooses(world: &World) {
    if !installed(&["ruby", "gem", "rbenv"]) {
        return;
    }
    for name in ["first", "second"] {
        let specification = format!(
            "Gem::Specification.new('{name}', '1') {{ |it| it.summary = it.author = 'a'
                it.executables = ['{name}'] }}"
        );
        world.write(&format!("{name}.gemspec"), specification);
        world.write(&format!("bin/{name}"), format!("puts '{name}'\n"));
    }
    let user_bin = world.host(
        "for version in old new; do
            mkdir -p ~/.rbenv/versions/$version/bin; cp /usr/bin/ruby ~/.rbenv/versions/$version/bin
        done
        rbenv rehash; rbenv global old; ruby -e 'print Gem.user_dir, \"/bin\"'",
    );
    let login = Login::new(world, &[".rbenv/shims", &user_bin.stdout]);
    let install = |name: &str| {
        format!(
            "gem build -q {name}.gemspec >&2 && gem install -l -N --user-install {name}-1.gem >&2"
        )
    };
    login.host(&install("first"));

    let which = r#"ruby -e 'puts File.readlink("/proc/self/exe").split("/")[-3]'"#;
    login.agrees(&format!("first; {which}"), "first\nold\n");
    world.write(".ruby-version", "new\n");
    let second = r#"ruby -e 'load Gem.bin_path("second", "second")'"#;
    let line = format!("{} && {second}; {which}", install("second"));
    login.agrees(&line, "second\nnew\n");
    login.withholds(&[
        ".local/share/gem/credentials",
        ".gem/credentials",
        ".rbenv/vars",
    ]);
}
