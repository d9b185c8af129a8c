//! The PATH inside a sandbox: stand-ins first, then the real programs, then placeholders.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use skillodds_suites::shell::quote;

use super::{Gateway, Role, Sandbox};
use crate::guest::STAND_IN_COMMAND;

/// An agent can see these names, so they say nothing of what the folders are for.
const STAND_INS: &str = "local";
const PLACEHOLDERS: &str = "extra";

/// A shell starts nothing for a program that is not installed, so a script's attempt would leave
/// no trace. This starts, and then fails as the shell would have.
const PLACEHOLDER: &str = r#"#!/bin/sh
later=${PATH#*"${0%/*}":}
if [ "$later" != "$PATH" ] && real=$(PATH=$later; command -v "${0##*/}") && [ "$real" != "$0" ]; then
  exec "$real" "$@"
fi
echo "${0##*/}: command not found" >&2
exit 127
"#;

#[derive(Default)]
pub(super) struct SearchPaths {
    agent: String,
    suite: String,
    inspector: String,
}

impl SearchPaths {
    /// `bin` is our own folder as the guest sees it, and `system` is the guest's PATH.
    pub(super) fn new(sandbox: &Sandbox, bin: &str, system: String) -> Self {
        let mounted = sandbox.mounted_path().into_iter().map(|dir| dir.display().to_string());
        let real: Vec<String> =
            [bin.to_owned()].into_iter().chain(mounted).chain([system]).collect();
        let inspector = real.join(":");
        let suite = format!("{bin}/{STAND_INS}:{inspector}");
        Self { agent: format!("{suite}:{bin}/{PLACEHOLDERS}"), suite, inspector }
    }

    pub(super) fn of(&self, role: Role) -> &str {
        match role {
            Role::Agent => &self.agent,
            Role::Suite => &self.suite,
            Role::Inspector => &self.inspector,
        }
    }
}

pub(super) fn write_stand_ins(
    sandbox: &Sandbox,
    bin: &Path,
    gateway: &Gateway,
    port: u16,
) -> io::Result<()> {
    let guest: Vec<String> = sandbox.guest.words.iter().map(|word| quote(word)).collect();
    gateway.stand_in_names().try_for_each(|name| {
        let (guest, route) = (guest.join(" "), format!("/{}/run/{name}", gateway.token));
        let script = format!("#!/bin/sh\nexec {guest} {STAND_IN_COMMAND} {port} {route} \"$@\"\n");
        write_script(&bin.join(STAND_INS), name, &script)
    })
}

pub(super) fn write_placeholders(bin: &Path, programs: &[String]) -> io::Result<()> {
    let is_plain = |name: &&String| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.len() <= 100
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._+-".contains(letter))
    };
    let mut names = programs.iter().filter(is_plain);
    names.try_for_each(|name| write_script(&bin.join(PLACEHOLDERS), name, PLACEHOLDER))
}

fn write_script(folder: &Path, name: &str, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join(name), text)?;
    fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))
}
