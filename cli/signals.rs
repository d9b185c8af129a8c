//! Turns Ctrl-C and SIGTERM into messages to the scheduler.

use skillodds_engine::Interrupt;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const SIGINT: u8 = 2;

pub(crate) fn listen(
    say: impl Fn(&str) + Send + 'static,
) -> std::io::Result<UnboundedReceiver<Interrupt>> {
    let (sender, receiver) = unbounded_channel();
    let mut signals = Signals::new()?;
    tokio::spawn(async move {
        let mut message =
            "Finishing the trials in flight, which are paid for. Interrupt again to stop at once.";
        while sender.send(Interrupt { signal: signals.next().await }).is_ok() {
            say(message);
            message = "Stopping.";
        }
    });
    Ok(receiver)
}

#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) -> u8 {
        const SIGTERM: u8 = 15;
        tokio::select! {
            _ = self.interrupt.recv() => SIGINT,
            _ = self.terminate.recv() => SIGTERM,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> u8 {
        self.0.recv().await;
        SIGINT
    }
}
