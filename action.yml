name: skillodds
description: Measures how often an agent skill breaks its rules, and gates on the evidence
inputs:
  args:
    description: The paths and flags of `skillodds run`, split at white space. Leave it empty to only install.
    default: ""
  comment:
    description: Whether to keep one comment on the pull request up to date
    default: "true"
  token:
    description: For the comment. It needs `pull-requests` write permission.
    default: ${{ github.token }}
outputs:
  reports:
    description: The folder with report.html, report.md and junit.xml
    value: ${{ runner.temp }}/skillodds
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/recipes/action.sh" fingerprint'
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/skillodds-install
        key: skillodds-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - shell: bash
      env:
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/recipes/action.sh" install'
    - if: inputs.args != ''
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
      run: '"$GITHUB_ACTION_PATH/recipes/action.sh" run'
    - if: always() && inputs.args != '' && inputs.comment == 'true' && github.event.pull_request
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: '"$GITHUB_ACTION_PATH/recipes/action.sh" comment'
