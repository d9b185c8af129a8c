#!/usr/bin/env bash
# The steps of action.yml.
set -euo pipefail
reports=$RUNNER_TEMP/skillodds
installed=$RUNNER_TEMP/skillodds-install

# The binary of the release that the Action is pinned to, if there is one and it runs here.
download() (
  [[ $ACTION_REF == v* ]] || return 1
  name=skillodds-$(uname -s)-$(uname -m).tar.gz
  url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF/$name
  cd "$(mktemp -d "$RUNNER_TEMP/download.XXXXXX")" &&
    curl --silent --show-error --fail --location --retry 3 --remote-name-all "$url" "$url.sha256" &&
    shasum -a 256 --check "$name.sha256" &&
    tar -xzf "$name" && ./skillodds --version &&
    mkdir -p "$installed/bin" && mv skillodds "$installed/bin/"
)

case $1 in
  fingerprint)
    cd "$GITHUB_ACTION_PATH"
    hash=$(find . -type f -not -path './.git/*' -not -path './target/*' -print0 | sort -z | xargs -0 shasum | shasum)
    echo "hash=${hash%% *}" >>"$GITHUB_OUTPUT"
    ;;
  install)
    if [[ ! -x $installed/bin/skillodds ]] && ! download; then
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
