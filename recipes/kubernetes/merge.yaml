# Merges the shards of shards.yaml. The job succeeds only if the gate passes.
apiVersion: batch/v1
kind: Job
metadata:
  name: skillodds-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: merge
          image: IMAGE
          command: [sh, -c, 'exec skillodds merge "$BATCH/shards" --out "$BATCH/merged" --html "$BATCH/report.html"']
          env: [{name: BATCH, value: /runs/1}]
          volumeMounts: [{name: runs, mountPath: /runs}]
      volumes: [{name: runs, persistentVolumeClaim: {claimName: skillodds}}]
