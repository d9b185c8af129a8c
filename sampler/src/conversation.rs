//! What the tool loop needs of a model, with every provider's differences left at the edge.

use std::time::Duration;

use skillodds_suites::{Arguments, Ending, Spend, ToolResult};

pub(crate) trait Conversation: Send {
    fn add_user_message(&mut self, text: &str);

    /// Starts again with no messages.
    fn forget(&mut self);
    /// The results of the last reply's calls, by id.
    fn add_results(&mut self, results: &[(String, ToolResult)]);
    /// The error is why the trial cannot go on.
    fn reply(&mut self, meter: &mut Meter) -> impl Future<Output = Result<Reply, Ending>> + Send;
}

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub(crate) thinking: String,
    pub(crate) text: String,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) stop: Stop,
    /// Output tokens without reasoning.
    pub(crate) visible_tokens: Option<u64>,
    pub(crate) model: Option<String>,
}

#[derive(Debug)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: Arguments,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Stop {
    /// The model is done, or waits for its calls' results.
    #[default]
    Natural,
    /// The provider asks for the same conversation again, to go on.
    Paused,
    OutputCap,
    ContextFull,
    /// A refusal, or a reason that we do not know, in the provider's word.
    Other(String),
}

/// What a conversation has used. It outlives a cancelled request, so nothing paid for is lost.
#[derive(Debug)]
pub(crate) struct Meter {
    pub(crate) spend: Spend,
    /// The part of it from conversations that are over.
    pub(crate) carried: Spend,
    pub(crate) time: Duration,
    time_limit: Duration,
}

impl Meter {
    pub(crate) fn new(time_limit: Duration) -> Self {
        Self {
            spend: Spend::default(),
            carried: Spend::default(),
            time: Duration::ZERO,
            time_limit,
        }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.time_limit.saturating_sub(self.time)
    }

    pub(crate) fn out_of_time(&mut self) -> Ending {
        self.time = self.time_limit;
        Ending::OutOfTime
    }
}

/// The error is what to tell the model.
pub(crate) fn text_argument<'a>(
    arguments: &'a Arguments,
    name: &str,
) -> Result<&'a str, ToolResult> {
    match arguments {
        Arguments::Malformed(text) => Err(ToolResult::malformed(text)),
        Arguments::Object(values) => {
            values.get(name).and_then(|value| value.as_str()).ok_or_else(|| {
                ToolResult::error(format!("Invalid arguments: {name} must be a string"))
            })
        }
    }
}

/// The text of a shell call. A garbled attempt still counts, so it is given as text that
/// will not parse, which checks then search.
pub(crate) fn command_in(arguments: &Arguments) -> String {
    let named = text_argument(arguments, "command").or_else(|_| text_argument(arguments, "cmd"));
    named.map_or_else(|_| format!("`{}", arguments.to_text()), str::to_owned)
}
