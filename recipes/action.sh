#!/usr/bin/env bash
# The steps of action.yml.
set -euo pipefail
reports=$RUNNER_TEMP/skillodds
installed=$RUNNER_TEMP/skillodds-install

case $1 in
  fingerprint)
    cd "$GITHUB_ACTION_PATH"
    hash=$(find . -type f -not -path './.git/*' -not -path './target/*' -print0 | sort -z | xargs -0 shasum | shasum)
    echo "hash=${hash%% *}" >>"$GITHUB_OUTPUT"
    ;;
  install)
    if [[ ! -x $installed/bin/skillodds ]]; then
      cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$installed"
    fi
    echo "$installed/bin" >>"$GITHUB_PATH"
    ;;
  run)
    # Split, and never evaluated: the words may hold a branch's name.
    read -r -d '' -a words <<<"$ARGS" || true
    rm -rf "$reports"
    status=0
    skillodds run "${words[@]}" --html "$reports/report.html" --markdown "$reports/report.md" \
      --junit "$reports/junit.xml" || status=$?
    if [[ ! -s $reports/report.md ]]; then
      mkdir -p "$reports"
      echo "### ⚠️ skillodds gave no result (exit $status). See the job's log." >"$reports/report.md"
    fi
    cat "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
    exit "$status"
    ;;
  comment)
    export MARK="<!-- skillodds $GITHUB_JOB -->"
    { echo "$MARK"; cat "$reports/report.md"; } >"$reports/comment.md"
    issues=repos/$GITHUB_REPOSITORY/issues
    post() {
      own='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id'
      ids=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq "$own") || return
      if [[ -n $ids ]]; then
        gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$reports/comment.md"
      else
        gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$reports/comment.md"
      fi
    }
    post || echo "::warning::The comment was not posted. The job needs pull-requests: write."
    ;;
esac
