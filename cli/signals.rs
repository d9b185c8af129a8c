//! Turns Ctrl-C and SIGTERM into messages to the scheduler.

use skillodds_engine::Interrupt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const SIGINT: u8 = 2;
const SIGTERM: u8 = 15;

pub(crate) fn listen(
    say: impl Fn(&str) + Send + 'static,
) -> std::io::Result<UnboundedReceiver<Interrupt>> {
    let (sender, receiver) = unbounded_channel();
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        let mut message =
            "Finishing the trials in flight, which are paid for. Interrupt again to stop at once.";
        loop {
            let signal = tokio::select! {
                _ = interrupt.recv() => SIGINT,
                _ = terminate.recv() => SIGTERM,
            };
            if sender.send(Interrupt { signal }).is_err() {
                break;
            }
            say(message);
            message = "Stopping.";
        }
    });
    Ok(receiver)
}
