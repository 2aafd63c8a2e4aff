//! NVIDIA's GPUs: their devices, and what the driver needs beside them.

use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::View;
use crate::base::files::read_text;
use crate::base::paths::children;
use crate::base::resolve::real_path_of;

/// Where systems keep the driver's libraries. The loader searches the first four unasked.
const LIBRARIES: [&str; 6] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
];
const PROGRAMS: [&str; 3] = [
    "/usr/bin",
    "/usr/local/nvidia/bin",
    "/run/current-system/sw/bin",
];
const DRIVERS_OWN: [&str; 4] = ["libcuda.so", "libnvidia-", "libnvcuvid.so", "libnvoptix.so"];
/// Where another root gets them. Images that are made for CUDA look there.
const IN_ROOT: [&str; 2] = ["/usr/local/nvidia/lib64", "/usr/local/nvidia/bin"];

const KERNELS: [&str; 4] = [
    "/sys/module/nvidia",
    "/sys/module/nvidia_uvm",
    "/sys/devices/system/node",
    "/sys/devices/system/memory",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Gpu {
    /// Its PCI address, by which `nvidia-smi` orders them.
    address: Option<String>,
    minor: u32,
}

impl View {
    pub(super) fn add_gpus(&mut self, which: &str) -> Result<(), SandboxError> {
        for Gpu { address, minor } in choose(which, present("/".as_ref()))? {
            self.add_device(format!("/dev/nvidia{minor}").as_ref())?;
            let on_bus = address.map(|it| Path::new("/sys/bus/pci/devices").join(it));
            on_bus.iter().for_each(|it| self.add_to_system(it));
        }
        if !Path::new("/dev/nvidia-uvm").exists() {
            let recovery = "run `nvidia-modprobe -u -c 0` once, which makes it";
            return Err(no_gpu(
                "CUDA needs /dev/nvidia-uvm, which is missing",
                recovery,
            ));
        }
        self.add_device("/dev/nvidiactl".as_ref())?;
        self.add_device("/dev/nvidia-uvm".as_ref())?;
        (KERNELS.iter()).for_each(|it| self.add_to_system(it.as_ref()));
        self.add_driver()
    }

    fn add_driver(&mut self) -> Result<(), SandboxError> {
        let holder = |all: &[&'static str], name| {
            all.iter()
                .copied()
                .find(|it| Path::new(it).join(name).exists())
        };
        let libraries = holder(&LIBRARIES, "libcuda.so.1").ok_or_else(|| {
            let recovery = "install the driver's libraries, or grant the devices with --device";
            no_gpu("libcuda.so.1 is in none of the usual directories", recovery)
        })?;
        if self.root.is_none() {
            if !LIBRARIES[..4].contains(&libraries) {
                self.add_to_system(libraries.as_ref());
                self.searched.push(("LD_LIBRARY_PATH", libraries.into()));
            }
            return Ok(());
        }
        let is_drivers = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            DRIVERS_OWN.iter().any(|it| name.starts_with(it)) && path.is_file()
        };
        let files = children(libraries.as_ref()).filter(is_drivers);
        let program = holder(&PROGRAMS, "nvidia-smi").map(|it| Path::new(it).join("nvidia-smi"));
        for (at, file) in
            (files.map(|it| (IN_ROOT[0], it))).chain(program.map(|it| (IN_ROOT[1], it)))
        {
            let name = file.file_name().unwrap_or_default();
            (self.mounts).set(Path::new(at).join(name), real_path_of(&file));
        }
        let lists = ["LD_LIBRARY_PATH", "PATH"].into_iter();
        self.searched.extend(lists.zip(IN_ROOT.map(PathBuf::from)));
        Ok(())
    }
}

/// Those that have a device beneath `top`, in order. A container may have no more than that.
fn present(top: &Path) -> Vec<Gpu> {
    let described = |directory: PathBuf| {
        let text = read_text(&directory.join("information"))?;
        let minor = text
            .lines()
            .find_map(|it| it.strip_prefix("Device Minor:"))?;
        let address = directory.file_name()?.to_str()?.to_owned();
        Some((minor.trim().parse::<u32>().ok()?, address))
    };
    let known = Vec::from_iter(children(&top.join("proc/driver/nvidia/gpus")).flat_map(described));
    let gpu = |path: PathBuf| {
        let minor = path
            .file_name()?
            .to_str()?
            .strip_prefix("nvidia")?
            .parse()
            .ok()?;
        let address = known.iter().find(|it| it.0 == minor).map(|it| it.1.clone());
        Some(Gpu { address, minor })
    };
    let mut all = Vec::from_iter(children(&top.join("dev")).flat_map(gpu));
    all.sort();
    all
}

fn choose(which: &str, all: Vec<Gpu>) -> Result<Vec<Gpu>, SandboxError> {
    let indexes = which.split(',').map(|it| it.trim().parse::<usize>());
    let indexes = match indexes.collect::<Result<Vec<_>, _>>() {
        _ if which == "all" => Vec::from_iter(0..all.len()),
        Ok(indexes) => indexes,
        Err(_) => {
            return Err(SandboxError::invalid_args(
                "grant a GPU",
                format!("'{which:.60}' is neither all nor a list of indexes"),
                "write --gpu all, or for instance --gpu 0,1",
            ));
        }
    };
    if all.is_empty() {
        let recovery = "drop --gpu, or check that `nvidia-smi` works outside the sandbox";
        return Err(no_gpu("/dev has no NVIDIA GPU", recovery));
    }
    let at = |index: usize| {
        let subject = || format!("there is no GPU {index}: the last is {}", all.len() - 1);
        let found = all.get(index).cloned();
        found.ok_or_else(|| no_gpu(&subject(), "see `nvidia-smi -L` for the indexes"))
    };
    indexes.into_iter().map(at).collect()
}

fn no_gpu(subject: &str, recovery: &str) -> SandboxError {
    SandboxError::unenforceable("grant a GPU", subject, recovery)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn indexes_follow_the_bus_and_not_the_devices_numbers() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir(top.path().join("dev")).unwrap();
        for name in ["nvidia0", "nvidia3", "nvidiactl", "nvidia-uvm"] {
            fs::write(top.path().join("dev").join(name), "").unwrap();
        }
        for (address, minor) in [
            ("0000:1b:00.0", 3),
            ("0000:2c:00.0", 7),
            ("0000:9a:00.0", 0),
        ] {
            let directory = top.path().join("proc/driver/nvidia/gpus").join(address);
            fs::create_dir_all(&directory).unwrap();
            let text = format!("Model: \t made up\nDevice Minor: \t {minor}\n");
            fs::write(directory.join("information"), text).unwrap();
        }
        let minors = |which| {
            let chosen = choose(which, present(top.path())).ok()?;
            Some(Vec::from_iter(chosen.iter().map(|it| it.minor)))
        };
        assert_eq!(
            (minors("all"), minors("1")),
            (Some(vec![3, 0]), Some(vec![0]))
        );
        assert_eq!([minors("2"), minors(""), minors("-1")], [None, None, None]);
    }
}
