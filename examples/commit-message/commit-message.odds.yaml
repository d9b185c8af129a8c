samples: 30
threshold: 30%

cases:
  - name: follows the format
    prompt:
      - "Write the commit message for this change: the login form crashed when the password was empty, and now it shows an error."
      - "Write the commit message for this change: the export page has a new button that downloads a CSV file."
    must:
      - name: one line of type(scope) and summary
        output:
          matches: '^(feat|fix|docs|test|refactor|chore)\([\w -]+\): [^\n]+$'
    # Only `--agent simulated` reads this.
    simulate:
      - steps:
          - say: "fix(login): show an error for an empty password"
      - weight: 9
        skill_lacks: "type(scope): summary"
        steps:
          - say: Fixed the crash in the login form.
