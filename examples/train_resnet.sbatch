#!/usr/bin/env bash
#SBATCH --job-name=train-resnet
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=96
#SBATCH --requeue

# From this folder: sbatch train_resnet.sbatch --config FILE --data DIR --out DIR_THAT_ALL_NODES_SEE
set -euo pipefail

# Renderers read the store at random, so keep it on each node's own disk. A node's ranks share it.
export RASTERFEED_CACHE=${RASTERFEED_CACHE:-/var/tmp/rasterfeed-$USER}
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# One torchrun for each node, with all of the job's cores there: its ranks divide them.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  torchrun --nnodes="$SLURM_NNODES" --nproc-per-node=gpu \
  --rdzv-backend=c10d --rdzv-endpoint="$first_node:29500" --rdzv-id="$SLURM_JOB_ID" \
  train_resnet.py "$@"
