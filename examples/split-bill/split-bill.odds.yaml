scripts:
  - name: keeps the odd cent
    run: sh scripts/split.sh 1000 3
    stdout: {json: {share: 333, left_over: 1}}
  - name: rejects a negative amount
    run: sh scripts/split.sh
    args: ["-1", "3"]
    exit: 2
    stderr: "-1"
