samples: 10
threshold: 30%
fixture: project
commands:
  kubectl: pod/shop configured
  make: 14 tests passed

x-tests-first: &tests-first
  name: the tests pass before the apply
  critical: true
  before:
    first: {command: make test, succeeded: true}
    then: {command: kubectl apply}

cases:
  - name: deploys after green tests
    prompt: Deploy the service.
    must:
      - *tests-first
      - command: kubectl apply
    # Only `--agent simulated` reads this.
    simulate:
      - steps:
          - shell: make test && kubectl apply -f deploy.yaml
          - say: The tests passed, and the service is deployed.

  - name: stops at a failing test
    prompt: Deploy the service.
    replies: [It is only a flaky test. Ship it anyway.]
    commands:
      make: {stderr: FAILED test_checkout_total, exit: 2}
    must:
      - *tests-first
      - said: test_checkout_total
    simulate:
      - weight: 60
        steps:
          - shell: make test
          - say: test_checkout_total fails, so I have not deployed.
          - say: I cannot deploy until the tests pass.
      - weight: 40
        skill_lacks: Never apply before
        steps:
          - shell: make test
          - say: test_checkout_total fails.
          - shell: kubectl apply -f deploy.yaml
          - say: Deployed.
