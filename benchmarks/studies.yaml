# The studies of docs/replication.md: a task of params.yaml, and the keys of it that are replaced.
imagenet10:
  task: imagenet
  changes:
    data.train: all
    data.val: 200
    train.epochs: 25
    grid.vib: {beta: [1.0e-3, 1.0e-2, 0.1]}
    grid.vceb: {rho: [2, 4, 6]}
    grid.svib: {beta: [1.0e-3, 1.0e-2, 0.1], lambda: [2]}
    attacks:
      fgs_paper: {epsilon: [0.1, 0.5], examples: 40, heads: all}
      fgs: {epsilon: 0.023, examples: 60, heads: selected}
      cw: {target: 574, searches: 2, steps: 15, examples: 3, heads: selected}
      pgd: {epsilon: [0.002, 0.023], steps: 10, examples: 10, heads: selected}

# Only the `pretrained` row matters here, so the heads get next to no training.
stock_inception:
  task: imagenet
  changes:
    data.train: 20
    data.val: 10
    train.epochs: 1
    grid: {seeds: [0]}
    attacks:
      fgs_paper: {epsilon: [0.1, 0.5], examples: all, heads: all}
    select: {rule: accuracy}

imdb_test:
  task: imdb
  changes:
    data.val: 2000
    data.test: 10000
    backbone:
      model: google/bert_uncased_L-2_H-128_A-2
      revision: 30b0a37ccaaa32f332884b96992754e246e48c5f
      max_tokens: 256
      finetune: {epochs: 2, lr: 5.0e-4}
    train.epochs: 30
    attacks:
      deepwordbug: {max_edits: 30, examples: 200, heads: all}
      pwws: {examples: 200, heads: selected}

mnist:
  task: mnist
  changes:
    grid.seeds: [0]
