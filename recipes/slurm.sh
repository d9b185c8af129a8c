#!/usr/bin/env bash
# Submits a run as a job array, and a merge that waits for it. The merge job's exit code is the verdict.
#
#   recipes/slurm.sh SHARDS FOLDER [PATHS AND FLAGS OF skillodds run]
#
# Every node must see FOLDER and the project. SBATCH_PARTITION, SBATCH_TIMELIMIT and the like apply.
set -euo pipefail

case ${1:?give the number of shards} in
  shard)
    exec skillodds run "${@:3}" --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" --out "$2/shards/$SLURM_ARRAY_TASK_ID"
    ;;
  merge)
    exec skillodds merge "$2/shards" --out "$2/merged" --html "$2/report.html"
    ;;
  *)
    export SHARDS=$1
    folder=${2:?give a folder for this run}
    mkdir -p "$folder"
    array=$(sbatch --parsable --job-name skillodds --export ALL --array "1-$SHARDS" --requeue --open-mode append \
      --output "$folder/shard-%a.log" "$0" shard "$folder" --seed "${SEED:-$(date +%s)}" "${@:3}")
    # `afterany`, so that a shard that failed shows as missing.
    merge=$(sbatch --parsable --job-name skillodds-merge --export ALL --dependency "afterany:${array%%;*}" \
      --output "$folder/merge.log" "$0" merge "$folder")
    echo "The shards are job $array. The merge is job $merge, and writes $folder/merge.log."
    ;;
esac
