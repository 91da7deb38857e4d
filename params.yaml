# Every key is described in docs/params.md.
run: [digits, reviews]
device: auto
executor: process
slurm: {jobs: 4, options: {}}

tasks:
  digits:
    data: {source: mlxtend_digits, train: 3500, val: 500, test: 1000, seed: 0}
    backbone:
      model: timm/inception_v3.tv_in1k
      revision: 393d84cc85c467d8fbc0dc81a65c04e87a32572c
      size: 75
    head: {hidden: [128], latent: 64, variance: unit}
    train: {epochs: 20, batch_size: 64, lr: 1.0e-3}
    grid:
      seeds: [0, 1, 2, 3, 4]
      vib: {beta: [1.0e-3, 1.0e-2, 1.0e-1]}
      vceb: {rho: [1, 3, 5]}
      svib: {beta: [1.0e-3, 1.0e-2, 1.0e-1], lambda: [1]}
    attacks:
      fgs: {epsilon: [0.02, 0.004, 0.008, 0.1], examples: 100, heads: all}
      cw: {target: 8, searches: 4, steps: 30, examples: 9, heads: selected}
      pgd: {epsilon: [0.008, 0.004, 0.012, 0.02], steps: 10, examples: 40, heads: selected}
      square:
        kind: torchattacks
        name: Square
        options: {eps: 0.02, n_queries: 60}
        examples: 10
        heads: selected
    select: {rule: first_attack}

  reviews:
    data: {source: movie_reviews, train: 12000, val: 1000, test: 2000, seed: 0}
    backbone:
      model: google/bert_uncased_L-2_H-128_A-2
      revision: 30b0a37ccaaa32f332884b96992754e246e48c5f
      max_tokens: 128
      finetune: {epochs: 1, batch_size: 32, lr: 5.0e-4, seed: 0}
    head: {variance: unit}
    train: {epochs: 10, batch_size: 64, lr: 1.0e-3}
    grid:
      seeds: [0, 1, 2, 3, 4]
      vib: {beta: [1.0e-3, 1.0e-2, 1.0e-1]}
      vceb: {rho: [1, 3, 5]}
      svib: {beta: [1.0e-3, 1.0e-2, 1.0e-1], lambda: [1]}
    attacks:
      deepwordbug: {max_edits: 30, examples: 60, heads: all}
      pwws: {examples: 40, heads: all}
      deepwordbug_margin: {kind: deepwordbug, score: margin, examples: 60, heads: selected}
      pwws_margin: {kind: pwws, score: margin, examples: 40, heads: selected}
    select: {rule: first_attack}
