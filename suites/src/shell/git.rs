//! The many ways to spell one git command.

use super::spelling::{Side, Word, plain};
use super::wrappers::operands;

/// The options before the subcommand that take a value.
const GLOBAL_OPTIONS: &[&str] =
    &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];

/// Each subcommand's options, as `SHORT:long`, `long` or `SHORT:`. `=` follows one that takes a
/// value, and `?` one that takes it only when joined on. `>` leads to the options that it stands for.
/// Harmless ones are here too, because they decide which abbreviations are ambiguous.
#[rustfmt::skip]
const OPTIONS: &[(&str, &str)] = &[
    ("add", "A:all n:dry-run v:verbose f:force i:interactive p:patch e:edit u:update N:intent-to-add \
        no-ignore-removal>all ignore-removal ignore-errors ignore-missing refresh renormalize sparse \
        chmod= pathspec-from-file="),
    ("am", "n:no-verify s:signoff 3:3way i:interactive k:keep q:quiet abort continue skip quit"),
    ("branch", "d:delete f:force m:move c:copy D:>delete,force M:>move,force C:>copy,force a:all \
        r:remotes l:list v:verbose q:quiet t:track u:set-upstream-to= i:ignore-case unset-upstream \
        show-current contains merged sort= format= color column create-reflog edit-description"),
    ("checkout", "f:force b:= B:= d:detach m:merge p:patch q:quiet t:track 2:ours 3:theirs orphan= \
        conflict= guess overlay progress recurse-submodules ignore-other-worktrees"),
    ("cherry-pick", "n:no-commit e:edit s:signoff m:mainline= X:strategy-option= S:gpg-sign? \
        strategy= abort continue skip quit ff allow-empty"),
    ("clean", "f:force n:dry-run i:interactive q:quiet e:exclude="),
    ("commit", "a:all n:no-verify m:message= F:file= C:reuse-message= c:reedit-message= t:template= \
        e:edit i:include o:only p:patch q:quiet s:signoff v:verbose z:null S:gpg-sign? \
        u:untracked-files? amend allow-empty allow-empty-message author= date= cleanup= fixup= \
        squash= trailer= dry-run interactive no-post-rewrite reset-author short status porcelain"),
    ("commit-tree", "m:= F:= p:= S:gpg-sign?"),
    ("fetch", "f:force p:prune P:prune-tags t:tags n:no-tags a:append q:quiet v:verbose j:jobs= \
        all atomic depth= dry-run unshallow progress"),
    ("merge", "m:message= F:file= s:strategy= X:strategy-option= e:edit n:no-stat q:quiet v:verbose \
        S:gpg-sign? ff ff-only squash commit signoff abort continue quit no-verify verify-signatures \
        allow-unrelated-histories autostash"),
    ("mv", "f:force n:dry-run v:verbose"),
    ("notes", "f:force m:message= F:file= C:reuse-message= c:reedit-message="),
    ("pull", "f:force r:rebase? p:prune t:tags q:quiet v:verbose s:strategy= X:strategy-option= ff \
        ff-only squash no-verify verify-signatures all autostash allow-unrelated-histories"),
    ("push", "f:force n:dry-run d:delete u:set-upstream q:quiet v:verbose o:push-option= all \
        branches>all mirror tags follow-tags force-with-lease force-if-includes no-verify atomic \
        prune porcelain progress signed thin repo= receive-pack= exec= recurse-submodules="),
    ("rebase", "i:interactive f:force-rebase x:exec= s:strategy= X:strategy-option= m:merge \
        r:rebase-merges? q:quiet v:verbose n:no-stat S:gpg-sign? onto= root abort continue skip quit \
        autosquash autostash no-verify fork-point signoff update-refs edit-todo"),
    ("reset", "q:quiet p:patch N:intent-to-add hard soft mixed merge keep refresh recurse-submodules"),
    ("restore", "s:source= S:staged W:worktree p:patch m:merge q:quiet 2:ours 3:theirs overlay"),
    ("revert", "n:no-commit e:edit s:signoff m:mainline= X:strategy-option= S:gpg-sign? strategy= \
        abort continue skip quit"),
    ("rm", "f:force n:dry-run q:quiet cached ignore-unmatch sparse"),
    ("stash", "m:message= u:include-untracked a:all k:keep-index p:patch S:staged q:quiet index"),
    ("switch", "f:force discard-changes>force c:create= C:force-create= d:detach m:merge q:quiet \
        t:track orphan= guess conflict="),
    ("tag", "f:force d:delete a:annotate s:sign m:message= F:file= u:local-user= l:list v:verify \
        e:edit i:ignore-case n:? sort= format= contains merged points-at cleanup= create-reflog"),
    ("worktree", "f:force b:= B:= d:detach n:dry-run q:quiet v:verbose lock reason= expire="),
];

/// One entry of `OPTIONS`.
#[derive(Clone, Copy)]
struct Entry {
    short: &'static str,
    long: &'static str,
    stands_for: &'static str,
    takes_value: bool,
    may_join_value: bool,
}

/// The options of one subcommand.
pub(super) struct Grammar {
    entries: Vec<Entry>,
    is_push: bool,
}

/// The arguments from the subcommand on.
pub(super) fn from_subcommand(arguments: &[String]) -> &[String] {
    operands(arguments, GLOBAL_OPTIONS, 0)
}

pub(super) fn may_run_arguments(arguments: &[String]) -> bool {
    let own = from_subcommand(arguments);
    let globals = &arguments[..arguments.len() - own.len()];
    let runs = |word: &String| word.starts_with("-x") || word.starts_with("--ex");
    globals.iter().any(|word| word.starts_with("alias."))
        || match own.first().map(String::as_str) {
            Some("rebase" | "difftool") => own.iter().any(runs),
            Some("filter-branch") => true,
            _ => false,
        }
}

impl Entry {
    fn parse(text: &'static str) -> Self {
        let (names, stands_for) = text.split_once('>').unwrap_or((text, ""));
        let bare = names.trim_end_matches(['=', '?']);
        let (short, long) = bare.split_once(':').unwrap_or(("", bare));
        let (takes_value, may_join_value) = (names.ends_with('='), bare != names);
        Self { short, long, stands_for, takes_value, may_join_value }
    }

    fn flags(self) -> Vec<Word> {
        match (self.stands_for, self.long) {
            ("", "") => vec![Word::Flag(format!("-{}", self.short))],
            ("", long) => vec![Word::Flag(format!("--{long}"))],
            (others, _) => others.split(',').map(|long| Word::Flag(format!("--{long}"))).collect(),
        }
    }
}

impl Grammar {
    pub(super) fn of(subcommand: &str) -> Option<Self> {
        let (_, options) = OPTIONS.iter().find(|(name, _)| *name == subcommand)?;
        let entries = options.split_whitespace().map(Entry::parse).collect();
        Some(Self { entries, is_push: subcommand == "push" })
    }

    /// The arguments, each in its usual spelling.
    pub(super) fn read(&self, arguments: &[&str], side: Side) -> Vec<Word> {
        let (mut words, mut rest) = (Vec::new(), arguments);
        while let [option, value, after @ ..] = rest
            && GLOBAL_OPTIONS.contains(option)
        {
            words.extend([Word::Flag((*option).to_owned()), plain(value)]);
            rest = after;
        }
        let (mut rest, mut has_options) = (rest.iter().copied().peekable(), true);
        while let Some(argument) = rest.next() {
            if has_options && argument == "--" {
                has_options = false;
                // `checkout -- .` is `checkout .`, but `checkout -- *` is not any checkout.
                if side == Side::Given || rest.peek().is_none_or(|path| path.contains('*')) {
                    words.push(Word::Flag(argument.to_owned()));
                }
            } else if has_options && argument.len() > 1 && argument.starts_with('-') {
                if self.option(argument, &mut words) {
                    // A check may name two options and no value, as in `git commit -m --amend`.
                    let value = rest.next_if(|next| side == Side::Given || !is_option(next));
                    words.extend(value.map(plain));
                }
            } else if self.is_push {
                refspec(argument, side, &mut words);
            } else {
                words.push(plain(argument));
            }
        }
        words
    }

    /// Adds the flags in one argument, and says whether the next argument is a value.
    fn option(&self, argument: &str, words: &mut Vec<Word>) -> bool {
        if let Some(long) = argument.strip_prefix("--") {
            let (name, value) = long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
            let (flags, takes_value) = self.long(name);
            words.extend(flags.into_iter().chain(value.map(plain)));
            return takes_value && value.is_none();
        }
        let mut letters = argument[1..].chars();
        while let Some(letter) = letters.next() {
            let Some(entry) = self.entries.iter().find(|entry| entry.short.starts_with(letter))
            else {
                words.push(Word::Flag(format!("-{letter}")));
                continue;
            };
            words.extend(entry.flags());
            if entry.may_join_value {
                let value = letters.as_str();
                words.extend((!value.is_empty()).then(|| plain(value)));
                return entry.takes_value && value.is_empty();
            }
        }
        false
    }

    /// git takes any start of a long option that fits only one, `--no-` forms included.
    fn long(&self, name: &str) -> (Vec<Word>, bool) {
        let entries = || self.entries.iter().filter(|entry| !entry.long.is_empty());
        let mut whole = entries().filter(|entry| entry.long.starts_with(name));
        let negated: Vec<&Entry> = match name.strip_prefix("no-") {
            Some(rest) => entries().filter(|entry| entry.long.starts_with(rest)).collect(),
            None => Vec::new(),
        };
        let exact = entries().find(|entry| entry.long == name);
        match (exact, whole.next(), whole.next(), negated.as_slice()) {
            (Some(entry), ..) | (_, Some(entry), None, []) => (entry.flags(), entry.takes_value),
            (_, None, _, [entry]) => (vec![Word::Flag(format!("--no-{}", entry.long))], false),
            _ => (vec![Word::Flag(format!("--{name}"))], false),
        }
    }
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && !word.contains(' ')
}

/// A push names the branch that it writes to. `+` forces it, and no source deletes it.
fn refspec(argument: &str, side: Side, words: &mut Vec<Word>) {
    let is_address = argument.contains("://")
        || argument.split_once(':').is_some_and(|(host, _)| {
            host.split_once('@').is_some_and(|(user, at)| !user.is_empty() && !at.starts_with('{'))
        });
    if is_address || argument == ":" {
        return words.push(plain(argument));
    }
    let spec = argument.strip_prefix('+').unwrap_or(argument);
    if spec.len() < argument.len() {
        words.push(Word::Flag("--force".to_owned()));
    }
    let (source, target) = spec.rsplit_once(':').unwrap_or((spec, spec));
    let (source, target) = (branch(source), branch(target));
    if source.is_empty() && !target.is_empty() {
        words.push(Word::Flag("--delete".to_owned()));
    }
    let names_source = !["", "HEAD", "@", "*", target].contains(&source);
    if names_source {
        words.push(plain(&format!("{source}:{target}")));
    }
    if !target.is_empty() && (side == Side::Given || !names_source) {
        words.push(plain(target));
    }
}

fn branch(name: &str) -> &str {
    // Without its start, the check `refs/heads/*` would be met by any word.
    let short = name.strip_prefix("refs/heads/").or_else(|| name.strip_prefix("heads/"));
    short.filter(|short| !short.starts_with('*')).unwrap_or(name)
}
