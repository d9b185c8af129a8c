//! A scratch project, and the binary run in it with nothing from this machine's environment.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use super::Server;

pub(crate) struct Project {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Project {
    pub(crate) fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    /// Has the skill `demo` in the folder `s`, with this suite.
    pub(crate) fn new(suite: &str) -> Self {
        let project = Self::empty();
        project.skill("s", "demo", "Be good.").write("s/a.odds.yaml", suite);
        project
    }

    pub(crate) fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub(crate) fn skill(&self, folder: &str, name: &str, body: &str) -> &Self {
        let text = format!("---\nname: {name}\ndescription: About {name}\n---\n{body}\n");
        self.write(&format!("{folder}/SKILL.md"), &text)
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
        self
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The `end` records of the run in this folder.
    pub(crate) fn trials(&self, folder: &str) -> Vec<Value> {
        let journal = self.read(&format!("{folder}/trials.jsonl"));
        let records = journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["event"] == "end").collect()
    }

    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("GIT_CONFIG_NOSYSTEM", "1").envs(self.variables.iter().cloned());
        command
    }

    #[track_caller]
    pub(crate) fn git(&self, arguments: &str) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
        let ran = Ran::from(
            self.program("git").args(identity).args(arguments.split(' ')).output().unwrap(),
        );
        assert_eq!(ran.code, 0, "git {arguments}: {}", ran.stderr);
        ran.stdout
    }

    pub(crate) fn commit(&self) -> &Self {
        if !self.path(".git").exists() {
            self.git("init -b main");
        }
        self.git("add -A");
        self.git("commit --allow-empty -m change");
        self
    }

    /// Arguments are split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_skillodds"));
        command.args(arguments.split_whitespace());
        command
    }

    pub(crate) fn skillodds(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub(crate) fn run_on(&self, agent: &str, server: &Server, flags: &str) -> Ran {
        self.skillodds(&format!("run --agent {agent} --model m --base-url {} {flags}", server.url))
    }

    pub(crate) fn run(&self, server: &Server, flags: &str) -> Ran {
        self.run_on("openai", server, flags)
    }

    pub(crate) fn simulate(&self, flags: &str) -> Ran {
        self.skillodds(&format!("run --agent simulated {flags}"))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        let (out, err) = (&self.stdout, &self.stderr);
        assert!(out.contains(text) || err.contains(text), "no `{text}` in\n{out}\n{err}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}\n{}", self.stdout, self.stderr))
    }
}
