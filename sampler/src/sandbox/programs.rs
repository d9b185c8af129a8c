//! This machine's programs that a sandbox has to be shown.

use std::path::{Path, PathBuf};
use std::process::Command;

use skillodds_suites::Problem;

use super::SandboxKind;

pub(super) const TOOLS: &str = "/skillodds";

/// What bubblewrap shows of this machine.
pub(super) const SYSTEM: [&str; 7] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];

/// How to start skillodds inside the sandbox.
#[derive(Clone, Debug)]
pub(super) struct Guest {
    pub(super) words: Vec<String>,
    /// Files of this machine, and where each goes.
    pub(super) files: Vec<(PathBuf, String)>,
}

impl Guest {
    pub(super) fn find(kind: SandboxKind) -> Result<Self, Problem> {
        let own = std::env::current_exe().map_err(|error| {
            Problem::error(
                format!("cannot find this program's file: {error}"),
                "run it by its path",
            )
        })?;
        if kind == SandboxKind::None {
            return Ok(Self { words: vec![own.to_string_lossy().into()], files: Vec::new() });
        }
        // A Linux container cannot run this machine's build, so the image has to have one.
        if cfg!(not(target_os = "linux")) {
            return Ok(Self { words: vec!["skillodds".to_owned()], files: Vec::new() });
        }
        // With its own loader and libraries it runs in any image, whichever C library that has.
        let listing =
            Command::new("ldd").arg(&own).output().map(|output| output.stdout).unwrap_or_default();
        let mut guest = Self {
            words: vec![format!("{TOOLS}/guest")],
            files: vec![(own, format!("{TOOLS}/guest"))],
        };
        let (mut loader, mut folders) = (None, Vec::new());
        for line in String::from_utf8_lossy(&listing).lines() {
            let library = line.split(" (0x").next().unwrap_or(line).trim();
            let (name, path) = library.split_once(" => ").unwrap_or((library, library));
            let Some(file) = Path::new(name).file_name().filter(|_| path.starts_with('/')) else {
                continue;
            };
            let inside = if kind == SandboxKind::Bwrap && is_in_system(Path::new(path)) {
                path.to_owned()
            } else {
                let inside = format!("{TOOLS}/lib/{}", file.display());
                guest.files.push((path.into(), inside.clone()));
                inside
            };
            if name.starts_with('/') {
                loader = Some(inside);
            } else {
                folders.extend(inside.rsplit_once('/').map(|(folder, _)| folder.to_owned()));
            }
        }
        if let Some(loader) = loader {
            folders.dedup();
            guest.words.splice(0..0, [loader, "--library-path".to_owned(), folders.join(":")]);
        }
        Ok(guest)
    }
}

fn is_in_system(path: &Path) -> bool {
    let is_in = |path: &Path| SYSTEM.iter().any(|folder| path.starts_with(folder));
    is_in(path) && path.canonicalize().is_ok_and(|real| is_in(&real))
}

pub(super) fn host_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect()
}

pub(crate) fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    host_path().iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
}

/// The real file of each that is on the PATH.
pub(super) fn on_this_machine(names: &[&str]) -> Vec<(String, PathBuf)> {
    let find = |name: &str| on_path(name)?.canonicalize().ok();
    let mut found: Vec<_> =
        names.iter().filter_map(|&name| Some((name.to_owned(), find(name)?))).collect();
    if found.iter().any(|(_, path)| path.iter().any(|part| part == "node_modules")) {
        found.extend(find("node").map(|node| ("node".to_owned(), node)));
    }
    found.sort();
    found.dedup();
    found
}

/// What has to be visible for the program to run: its packages, its own release folder, or just it.
pub(super) fn installation(program: &Path) -> &Path {
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let release = program
        .parent()
        .filter(|folder| folder.parent().is_some_and(|above| above.ends_with("versions")));
    packages.or(release).unwrap_or(program)
}
