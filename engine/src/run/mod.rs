//! The scheduler. One task owns the run's state; trials only hand it their results.

mod adaptive;
mod budget;
mod draws;
mod queue;
mod resume;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use skillodds_sampler::{Allowance, ScriptOutcome};
use skillodds_suites::{Ending, Fault, Outcome, Trace, Witnessed};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{self, JoinError, JoinSet};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{Arm, Cap, Claim, Prepared, Record, Stop, StoreError, Trial, TrialEnd};
use budget::Ledger;
use draws::Draws;
use queue::{Lane, Queue};

/// The first lets the trials in flight finish, since they are paid for. The second cancels them.
#[derive(Clone, Copy, Debug)]
pub struct Interrupt {
    pub signal: u8,
}

/// So many cases lost to a provider's faults, with no valid trial between them, mean that it is down.
const CASES_OF_AN_OUTAGE: u32 = 3;

/// Runs what the folder lacks of the plan. `observe` sees each record once it is in the journal.
pub async fn execute(
    prepared: &Prepared,
    claim: &mut Claim,
    mut interrupts: UnboundedReceiver<Interrupt>,
    observe: &mut dyn FnMut(&Record),
) -> Result<(), StoreError> {
    let plan = &prepared.plan;
    let mut run = Run {
        prepared,
        claim,
        observe,
        queue: Queue::new(plan),
        ledger: Ledger::new(plan),
        allowance: Allowance::default(),
        draws: Draws::new(plan),
        tasks: JoinSet::new(),
        in_flight: HashMap::new(),
        cancel: CancellationToken::new(),
        lanes: HashMap::new(),
        stop: None,
        cases_lost: 0,
    };
    let passed = if run.claim.is_fresh() { HashSet::new() } else { run.restore()? };
    run.allowance = run.ledger.allowance();
    if !plan.is_ablation() {
        run.claim.store_texts(&prepared.texts)?;
    }
    let started = Instant::now();
    let deadline = sleep(run.ledger.time_left().unwrap_or(Duration::MAX));
    tokio::pin!(deadline);
    run.record(&Record::open())?;
    for (end, witnessed) in &prepared.reused {
        run.record_witnessed(&Record::Reused(end.clone()), witnessed.as_ref())?;
    }
    let mut scripts = prepared
        .scripts
        .iter()
        .cloned()
        .enumerate()
        .filter(|(position, _)| !passed.contains(position));
    let mut running = JoinSet::new();
    let mut have_scripts_passed = true;
    loop {
        for (position, script) in scripts.by_ref().take(plan.concurrency as usize - running.len()) {
            let cancel = run.cancel.clone();
            running.spawn(async move { (position, script.run(&cancel).await) });
        }
        if running.is_empty() {
            if !have_scripts_passed {
                run.stop.get_or_insert(Stop::Scripts);
            }
            run.fill_free_slots()?;
        }
        tokio::select! {
            biased;
            Some(interrupt) = interrupts.recv() => run.interrupt(interrupt),
            () = &mut deadline, if !run.cancel.is_cancelled() => run.abort(Stop::Budget { cap: Cap::Time }),
            Some(joined) = running.join_next() => {
                have_scripts_passed &= matches!(joined, Ok((_, ScriptOutcome::Pass)));
                if let Ok((script, outcome)) = joined {
                    run.record(&Record::Script { script, outcome })?;
                }
            }
            joined = run.tasks.join_next_with_id(), if running.is_empty() => match joined {
                Some(joined) => run.finish(joined)?,
                None => break,
            },
        }
    }
    let stop = run.stop.take().filter(|stop| match stop {
        Stop::Fatal { .. } => true,
        Stop::Scripts => !run.queue.is_done(),
        _ => !(run.queue.is_done() && have_scripts_passed),
    });
    run.record(&Record::Close { seconds: started.elapsed().as_secs_f64(), stop })
}

type Finished = (Outcome, Trace, Option<Witnessed>);

struct Run<'a> {
    prepared: &'a Prepared,
    claim: &'a mut Claim,
    observe: &'a mut dyn FnMut(&Record),
    queue: Queue<'a>,
    ledger: Ledger,
    /// What is left of the budget, which trials draw on with each request.
    allowance: Allowance,
    draws: Draws,
    tasks: JoinSet<Finished>,
    in_flight: HashMap<task::Id, Trial>,
    cancel: CancellationToken,
    /// Each cancels its lane's trials once a decision has made them useless.
    lanes: HashMap<Lane, CancellationToken>,
    /// Once set, no trial starts.
    stop: Option<Stop>,
    cases_lost: u32,
}

impl Run<'_> {
    fn record(&mut self, record: &Record) -> Result<(), StoreError> {
        self.record_witnessed(record, None)
    }

    fn record_witnessed(
        &mut self,
        record: &Record,
        witnessed: Option<&Witnessed>,
    ) -> Result<(), StoreError> {
        self.claim.append_witnessed(record, witnessed)?;
        (self.observe)(record);
        Ok(())
    }

    fn fill_free_slots(&mut self) -> Result<(), StoreError> {
        let plan = &self.prepared.plan;
        while self.stop.is_none() && self.tasks.len() < plan.concurrency as usize {
            let slot = match self.queue.take(self.ledger.room(), |lane| self.ledger.admits(lane)) {
                Ok(Some(slot)) => slot,
                // A trial in flight may yet cost less than is held back for it.
                Err(cap) if self.tasks.is_empty() => {
                    self.stop = Some(Stop::Budget { cap });
                    break;
                }
                Ok(None) | Err(_) => break,
            };
            let number = self.ledger.start(slot.lane);
            let id = format!("{}-{number}", plan.id);
            let draw = self.draws.draw(slot, &id);
            let (case, arm) = slot.lane;
            let trial = Trial {
                id,
                case,
                arm,
                sample: slot.sample,
                attempt: slot.attempt,
                wording: draw.wording,
            };
            self.record(&Record::Start(trial.clone()))?;

            let sampler = self.prepared.lanes[case][&arm].clone();
            let cancel = self
                .lanes
                .entry(self.queue.shared(slot.lane))
                .or_insert_with(|| self.cancel.child_token())
                .clone();
            let allowance = self.ledger.reserve(&self.allowance, slot.lane);
            let task = self.tasks.spawn(async move {
                let sampled = sampler.sample(draw, &allowance, &cancel).await;
                (sampled.outcome, sampled.trace, sampled.witnessed)
            });
            self.in_flight.insert(task.id(), trial);
        }
        Ok(())
    }

    fn finish(
        &mut self,
        joined: Result<(task::Id, Finished), JoinError>,
    ) -> Result<(), StoreError> {
        let (task, (mut outcome, trace, witnessed)) = joined.unwrap_or_else(|crash| {
            let error = format!("skillodds itself failed: {crash}");
            let trace = Trace { ending: Ending::Failed(Fault::fatal(&error)), ..Trace::default() };
            (crash.id(), (Outcome::Error { error }, trace, None))
        });
        let Some(trial) = self.in_flight.remove(&task) else { return Ok(()) };
        // An ablation asks whether a variant is worse, which one violation cannot show.
        if let Outcome::Violation { breaches } = &mut outcome
            && self.prepared.plan.is_ablation()
        {
            breaches.iter_mut().for_each(|breach| breach.critical = false);
        }
        let record = Record::End(TrialEnd::new(trial, outcome, trace));
        self.record_witnessed(&record, witnessed.as_ref())?;
        let Record::End(end) = record else { return Ok(()) };
        let case = end.trial.case;
        let mut open = self.queue.served_by((case, end.trial.arm));
        open.retain(|&case| self.queue.wants((case, Arm::Candidate)));
        let was_abandoned = self.queue.is_abandoned(case);
        self.queue.settle(&end);
        self.wind_up(case, open)?;
        self.heed_faults(&end, !was_abandoned && self.queue.is_abandoned(case));
        if let Err(message) = self.ledger.settle(&end) {
            self.stop.get_or_insert(Stop::Fatal { message });
        }
        // The budget may have run out in the middle of this trial.
        if let Some(cap) = self.ledger.spent_cap().filter(|_| end.outcome == Outcome::Cancelled) {
            self.stop.get_or_insert(Stop::Budget { cap });
        }
        Ok(())
    }

    /// Cancels what the last result has made useless. `open` are the cases that it could settle.
    fn wind_up(&mut self, case: usize, mut open: Vec<usize>) -> Result<(), StoreError> {
        let plan = &self.prepared.plan;
        let settled_variants: Vec<usize> = open
            .iter()
            .filter(|&&case| self.queue.has_regressed(case))
            .filter_map(|&case| plan.cases[case].variant)
            .collect();
        for variant in settled_variants
            .into_iter()
            .filter(|&variant| plan.variants[variant].needs_only_one_case())
        {
            for other in
                (0..plan.cases.len()).filter(|&other| plan.cases[other].variant == Some(variant))
            {
                if self.queue.wants((other, Arm::Candidate)) {
                    self.queue.close(other);
                    open.push(other);
                }
            }
        }
        for lane in open
            .iter()
            .chain([&case])
            .flat_map(|&case| Arm::BOTH.map(|arm| (case, arm)))
            .filter(|&lane| !self.queue.wants(lane))
        {
            self.lanes.remove(&self.queue.shared(lane)).inspect(|useless| useless.cancel());
        }
        open.retain(|&case| !self.queue.wants((case, Arm::Candidate)));
        open.into_iter().try_for_each(|case| self.record(&Record::Settled { case }))
    }

    fn heed_faults(&mut self, end: &TrialEnd, has_lost_case: bool) {
        if end.outcome.is_valid() {
            self.cases_lost = 0;
        }
        for Fault { message, fatal, outage } in end.trace.faults() {
            self.cases_lost += u32::from(*outage && has_lost_case);
            match (fatal, outage) {
                (true, true) => self.abort(Stop::Outage { message: message.clone() }),
                (true, false) => self.abort(Stop::Fatal { message: message.clone() }),
                (false, true) if self.cases_lost >= CASES_OF_AN_OUTAGE => {
                    _ = self.stop.get_or_insert(Stop::Outage { message: message.clone() })
                }
                _ => {}
            }
        }
    }

    fn interrupt(&mut self, Interrupt { signal }: Interrupt) {
        if matches!(self.stop.replace(Stop::Interrupted { signal }), Some(Stop::Interrupted { .. }))
        {
            self.cancel.cancel();
        }
    }

    /// Trials that are cancelled still report what they did and spent.
    fn abort(&mut self, why: Stop) {
        self.stop.get_or_insert(why);
        self.cancel.cancel();
    }
}
