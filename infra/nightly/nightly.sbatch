#!/bin/bash
# Runs a job spec on one Slurm node, and books the next night. `scancel` of that booking ends it.
#   sbatch infra/nightly/nightly.sbatch JOB.yaml
# Jobs inherit the environment, so `grounding` must be on the PATH, and GROUNDING_WEBHOOK may be set.
#SBATCH --job-name=grounding-nightly
#SBATCH --dependency=singleton
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
set -eu

spec=${1:?give the path of a job spec}
# First, so that a night that fails does not end the series. $0 is Slurm's copy of this script.
sbatch --begin=02:00 "$0" "$spec"
# It takes this shell's place, so that the signal before the time limit lets it commit its work.
exec grounding run --job "$spec" --update
