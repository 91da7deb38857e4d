# The studies of docs/replication.md: a task of params.yaml, and the keys of it that are replaced.
imagenet10:
  task: imagenet
  changes: &imagenet10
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

imagenet10_nearest:
  task: imagenet
  changes:
    <<: *imagenet10
    train.epochs: 10
    grid.seeds: [0]
    attacks:
      nearest: {kind: distance, norm: linf, cap: 0.004, examples: 2}
    comparisons: {seeds: 5}

# Only the `pretrained` row matters here, so the heads get next to no training.
stock_inception:
  task: imagenet
  changes:
    data.train: 20
    data.val: 10
    data.val_from: train
    train.epochs: 1
    grid: {seeds: [0], vib: {beta: 1.0e-2}}
    attacks:
      fgs_paper: {epsilon: [0.1, 0.5], examples: all, heads: all}
    select: {rule: accuracy}

imdb_test:
  task: imdb
  changes: &imdb_test
    data.val: 2000
    data.test: 10000
    backbone:
      model: google/bert_uncased_L-2_H-128_A-2
      revision: 30b0a37ccaaa32f332884b96992754e246e48c5f
      max_tokens: 256
      finetune: {epochs: 2, lr: 5.0e-4}
    train.epochs: 30
    attacks:
      deepwordbug: {max_edits: 30, examples: 100, heads: selected}
      pwws: {examples: 50, heads: selected}

imdb_test_nearest:
  task: imdb
  changes:
    <<: *imdb_test
    train.epochs: 10
    grid.seeds: [0]
    attacks:
      nearest: {kind: distance, norm: edits, cap: auto, examples: 10}
    comparisons: {seeds: 20}

mnist:
  task: mnist
  changes:
    grid.seeds: [0]

# Sizes at which a CPU can sweep MIRO's weight and the fine-tuning seed, as in docs/miro.md.
pacs:
  task: pacs
  changes:
    data.val: 126
    data.test: 126
    backbone.model: timm/resnet18.tv_in1k
    backbone.revision: bbd144b3e5565108aad885f145491d11bc6ce807
    data.size: 96
    backbone.size: 96
    backbone.finetune.epochs: 3
    backbone.finetune.batch_size: 32
    backbone.finetune.lr: 1.0e-4
    head: {hidden: [128], latent: 64}
    grid: {seeds: [0], vib: {beta: 1.0e-2}, svib: {beta: 1.0e-2, lambda: 1}}
    attacks:
      fgs: {epsilon: 0.004, examples: 14, heads: all}
    select: {rule: accuracy}

reviews_miro:
  task: reviews_miro
  changes:
    data.train: 6000
    grid: {seeds: [0], vib: {beta: 1.0e-2}, svib: {beta: 1.0e-2, lambda: 1}}
    attacks:
      deepwordbug: {examples: 20, heads: all}
    select: {rule: accuracy}
