# A run as an Indexed Job. It needs an image with skillodds and the project in /project, a
# ReadWriteMany claim named skillodds, and a secret named skillodds with the key.
# Give each run a new SEED and BATCH, and apply merge.yaml once this job has ended.
apiVersion: batch/v1
kind: Job
metadata:
  name: skillodds-shards
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  # A retried pod takes up its shard's folder.
  backoffLimitPerIndex: 3
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailIndex
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # Time for the trials in flight to finish.
      terminationGracePeriodSeconds: 300
      containers:
        - name: shard
          image: IMAGE
          workingDir: /project
          command:
            - sh
            - -c
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              exec skillodds run $FLAGS --seed "$SEED" --shard "$shard/8" --out "$BATCH/shards/$shard"
          env:
            - {name: SEED, value: "1"}
            - {name: BATCH, value: /runs/1}
            - name: FLAGS
              value: skills --samples 400 --threshold 2% --agent anthropic --model claude-haiku-4-5-20251001 --max-cost 100
          envFrom: [{secretRef: {name: skillodds}}]
          volumeMounts: [{name: runs, mountPath: /runs}]
      volumes: [{name: runs, persistentVolumeClaim: {claimName: skillodds}}]
