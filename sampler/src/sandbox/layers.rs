//! Large fixtures, copied and read once, for every trial to lay its own changes over.

use std::collections::HashMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use skillodds_suites::Fixture;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::{Sandbox, SandboxKind, Session, SessionSpec};
use crate::files::{Snapshot, install};

/// A smaller fixture is quick to copy, and a copy has none of an overlay's quirks.
const FEWEST_ITEMS: usize = 500;

/// `None` where this machine has no overlay.
type Slot = Arc<OnceCell<Option<Arc<Layer>>>>;

/// By the fixture's hash.
#[derive(Default)]
pub(crate) struct Layers(Mutex<HashMap<String, Slot>>);

pub(crate) struct Layer {
    folder: TempDir,
    pub(crate) snapshot: Arc<Snapshot>,
}

impl Layer {
    pub(crate) async fn of(sandbox: &Sandbox, fixture: &Arc<Fixture>) -> Option<Arc<Self>> {
        if sandbox.info().kind != SandboxKind::Bwrap || fixture.items.len() < FEWEST_ITEMS {
            return None;
        }
        let slot = sandbox
            .layers
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(fixture.hash.clone())
            .or_default()
            .clone();
        let make = async || {
            let fixture = fixture.clone();
            let layer =
                tokio::task::spawn_blocking(move || Self::copy(&fixture)).await.ok()?.ok()?;
            Session::start(
                sandbox,
                SessionSpec { lower: Some(layer.path()), ..SessionSpec::default() },
            )
            .await
            .ok()?
            .close()
            .await;
            Some(Arc::new(layer))
        };
        slot.get_or_init(make).await.clone()
    }

    fn copy(fixture: &Fixture) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("skillodds-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        install::fixture(folder.path(), fixture, "")?;
        Ok(Self { snapshot: Snapshot::take(folder.path().join("workspace"), None)?.into(), folder })
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join("workspace")
    }
}
